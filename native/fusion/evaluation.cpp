#include "fusion/evaluation.h"

#include <pthread.h>

#include <thread>

#include "cpu/loops.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

// Up to this size, a tensor that was just written is taken to be in a cache.
constexpr Index kCachedBytes = Index{4} << 20;

// The GIL guards these.
Index lock_depth = 0;
thread_local Index own_lock_depth = 0;
uint64_t lock_epoch = 0;

// Holds off the garbage collector, whose finalisers could change a graph while it is being read.
struct GcPause {
  ~GcPause() {
    if (was_enabled) PyGC_Enable();
  }
  bool was_enabled = PyGC_Disable();
};

bool has_product(const Graph& graph) { return std::ranges::any_of(graph.steps, is_product); }

// What a device needs in order to run a graph. With a product, `kernel` is a function, or None if there is no such one.
struct Launch {
  Launch(const Graph& graph, bool is_stored) : epoch(lock_epoch), multiplies(has_product(graph)) {
    static Hook fuse("fuse"), fuse_product("fuse_product");
    std::optional<GcPause> guard(std::in_place);
    Ref<> structure = graph.structure(is_stored);
    inputs = make_tuple(graph.leaves.size() + graph.numbers.size(), [&](Index at) {
      if (at >= graph.leaves.size()) return as_tensor(*graph.numbers[at - graph.leaves.size()]);
      const Expression& leaf = *graph.leaves[at];
      return multiplies ? raw_view(*leaf.memory, leaf.cells) : spread(leaf, *graph.steps.back());
    });
    // An epilogue has no operands to spare, so its numbers are constants.
    if (multiplies)
      structure = pack(structure, make_tuple(graph.numbers.size(),
                                             [&](Index at) { return to_python(as_stored(*graph.numbers[at])); }));
    else
      for (Expression* step : graph.steps) ++step->evaluations;
    guard.reset();
    kernel = own(in_python(PyObject_Call, (multiplies ? fuse_product : fuse).get(), structure, nullptr));
  }

  // Whether Python code, such as a signal handler, has worked on expressions since the graph was read.
  bool is_stale() const { return epoch != lock_epoch; }

  // A reduction learns its shape from its inputs, so they all take the step's.
  static Ref<Tensor> spread(const Expression& leaf, const Expression& step) {
    const Dims& shape = step.cells.shape;
    if (leaf.cells.shape.empty() && leaf.memory->device != step.device) return raw_view(*leaf.memory, leaf.cells);
    Cells cells{leaf.cells.dtype, shape, Dims(shape.size(), 0), leaf.cells.offset};
    for (Index own = 0, added = shape.size() - leaf.cells.shape.size(); added + own < shape.size(); ++own)
      if (leaf.cells.shape[own] > 1) cells.strides[added + own] = leaf.cells.strides[own];
    return raw_view(*leaf.memory, cells);
  }

  static Ref<Tensor> as_tensor(const Expression& number) {
    Ref<Tensor> tensor = empty({}, number.cells.dtype, Device::kCpu);
    as_scalar(number.number).write(tensor->data(), tensor->dtype);
    return tensor;
  }

  static double as_stored(const Expression& number) {
    double value;
    cpu::transfer(cpu::MatrixView::of(&value, 1), DType::Float64, {as_tensor(number)->data()}, number.cells.dtype, 1,
                  1);
    return value;
  }

  uint64_t epoch;
  bool multiplies;
  Ref<> inputs, kernel;
};

// One kernel, which writes each step to its destination, or to new memory. It does nothing if the launch goes stale.
void run(const Launch& launch, const Expressions& steps, bool may_overwrite) {
  std::vector<Ref<Storage>> destinations;
  std::vector<Cells> places;
  Ref<> outputs = make_tuple(steps.size(), [&](Index at) {
    Expression& step = *steps[at];
    Cells& cells = places.emplace_back(step.cells);
    if (step.destination && (may_overwrite || !step.overwrites())) {
      destinations.emplace_back(share(step.destination))->take_memory();
    } else {
      Array layout{nullptr, cells.dtype, cells.shape, cells.strides};
      Ref<Tensor> spare = empty_following(cells.shape, {&layout, 1}, cells.dtype, step.device);
      destinations.push_back(share(spare->storage));
      cells = Cells::of(*spare);
    }
    return raw_view(*destinations.back(), cells);
  });
  if (launch.is_stale()) return;
  if (launch.multiplies) call(launch.kernel, outputs, launch.inputs);
  else call(attribute(device_kernels(steps[0]->device), "elementwise"), launch.kernel, outputs, launch.inputs);

  for (size_t at = 0; at < steps.size(); ++at) {
    Expression& step = *steps[at];
    if (!step.is_step()) continue;
    if (step.destination && step.destination != destinations[at]) {
      auto copy = std::make_shared<Expression>(step.cells);
      std::tie(copy->device, copy->computed) = std::tuple(step.device, computed_as(step.cells.dtype));
      copy->add_operand(steps[at]);
      copy->assign_to(*step.destination);
    }
    step.cells = places[at];
    step.move_to(*destinations[at]);
  }
}

// Whether the step ends a chain from one product, whose other values nothing else wants, and which reads only tensors
// that are laid out as the product is.
bool may_be_epilogue(const std::shared_ptr<Expression>& last) {
  Graph graph(last);
  if (std::ranges::count_if(graph.steps, is_product) != 1) return false;
  const Expression* product = *std::ranges::find_if(graph.steps, is_product);
  auto is_alike = [&](const Expression& each) {
    return Cells{each.cells.dtype, each.cells.shape, each.cells.strides, 0} == product->cells;
  };
  return is_alike(*last) && std::ranges::all_of(graph.steps, [&](Expression* step) {
           bool is_private =
               step == last.get() || (!step->destination && std::ranges::all_of(step->users, [&](Expression* user) {
                 return user->visit == last->visit;
               }));
           return is_private && (step == product || std::ranges::all_of(step->operands, [&](auto& each) {
                                   return !each->memory || is_alike(*each);
                                 }));
         });
}

// Runs the steps as one kernel. If they need products it only stores one, with as much after it as its kernel takes.
void run(const Expressions& steps, bool may_overwrite) {
  Graph graph(steps);
  if (!has_product(graph)) return run(Launch(graph, true), steps, may_overwrite);
  Expressions candidates;
  for (Expression* step : graph.steps) candidates.push_back(step->shared_from_this());
  for (; !candidates.empty(); candidates.pop_back()) {
    if (!may_be_epilogue(candidates.back())) continue;
    Launch launch(Graph(candidates.back()), true);
    if (launch.is_stale() || launch.kernel.get() != Py_None) return run(launch, {candidates.back()}, false);
  }
}

// Turns a step into a leaf without writing to any memory that exists.
void store(const std::shared_ptr<Expression>& step) {
  for (make_fit(step); step->is_step(); make_fit(step)) run({step}, false);
}

bool is_cached(const Expression& step) {
  return step.device == Device::kCpu && product(step.cells.shape) * itemsize(step.cells.dtype) <= kCachedBytes;
}

// Whether computing the step so many more times takes longer than storing it. Costs are in additions for each element.
bool is_worth_storing(const std::shared_ptr<Expression>& step, double times) {
  auto [of_reading, of_storing] = is_cached(*step) ? std::pair(2, 5) : std::pair(6, 24);
  Graph graph(step);
  Index cost = -of_reading, count = product(step->cells.shape);
  for (Expression* each : graph.steps) cost += each->cost;
  for (Expression* leaf : graph.leaves) cost += product(leaf->cells.shape) == count ? of_reading : 0;
  return times * cost >= of_storing;
}

// Stores the first of the graph's steps, other than `kept`, that a tensor shows and that is wanted too often.
bool store_costly(const Graph& graph, const Expressions& kept) {
  for (Expression* candidate : graph.steps) {
    Index repeats = candidate->evaluations + candidate->is_saved;
    if (!repeats || !candidate->destination || candidate->overwrites()) continue;
    auto step = candidate->shared_from_this();
    if (std::ranges::count(kept, step) || !is_worth_storing(step, repeats)) continue;
    store(step);
    return true;
  }
  return false;
}

// Stores one step that would read memory after `steps` had overwritten it, or elsewhere than where they write.
bool store_endangered(const Graph& graph, const Expressions& steps) {
  for (auto& step : steps) {
    if (!step->overwrites()) continue;
    for (Expression* leaf : graph.leaves)
      if (leaf->memory == step->destination && !(leaf->cells == step->cells)) return run(steps, false), true;
    for (auto& reader : readers_of(*step->destination, steps)) return store(reader), true;
  }
  return false;
}

// Works toward computing `steps`, which are alike. Any that has to be stored first leaves its destination a copy to do.
void advance(const Expressions& steps) {
  Graph graph(steps);
  if (!graph.fits()) return steps.size() == 1 ? make_fit(steps[0]) : advance({steps[0]});
  if (!store_costly(graph, steps) && !store_endangered(graph, steps)) run(steps, true);
}

void compute_all(const std::vector<Ref<Storage>>& destinations) {
  for (;;) {
    Expressions steps;
    for (Storage* destination : destinations)
      if (Expression* step = lazy_step(*destination)) steps.push_back(step->shared_from_this());
    if (steps.empty()) return;
    if (!std::ranges::all_of(steps, [&](auto& step) { return step->is_like(*steps[0]); })) steps.resize(1);
    advance(steps);
  }
}

}  // namespace

ExpressionLock::ExpressionLock() {
  // A forked child has only the thread that forked.
  [[maybe_unused]] static int registered = pthread_atfork(nullptr, nullptr, [] { lock_depth = own_lock_depth; });
  while (lock_depth != own_lock_depth) {
    PyThreadState* state = PyEval_SaveThread();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    take_gil(state);
  }
  ++lock_depth, ++own_lock_depth, ++lock_epoch;
}

ExpressionLock::~ExpressionLock() { --lock_depth, --own_lock_depth; }

Ref<Tensor> raw_view(Storage& storage, const Cells& cells) {
  Ref<Storage> memory = Storage::borrow(storage.data, storage.nbytes, &storage, storage.device, false);
  return make_tensor(memory, cells.dtype, cells.shape, cells.strides, cells.offset);
}

void make_fit(const std::shared_ptr<Expression>& step) {
  while (!Graph(step).fits()) {
    auto part = step;
    do part = *std::ranges::max_element(part->operands, {}, [](auto& each) { return Graph(each).steps.size(); });
    while (!Graph(part).fits());
    run({part}, false);
  }
}

void compute(Storage& storage) {
  if (lazy_step(storage)) compute_all({share(&storage)});
}

void compute_together(Expressions steps) {
  // Destinations outlast their steps, and holding no step lets each go as soon as it is computed.
  std::vector<Ref<Storage>> destinations, batch;
  for (auto& step : steps) destinations.push_back(share(step->destination));
  steps.clear();
  for (Ref<Storage>& destination : destinations) {
    if (!lazy_step(*destination) || std::ranges::count(batch, destination)) continue;
    for (Storage* each : batch)
      if (Expression* step = lazy_step(*each)) steps.push_back(step->shared_from_this());
    Index before = Graph(steps).size();
    Index alone = Graph(steps.emplace_back(lazy_step(*destination)->shared_from_this())).size();
    Graph joined(steps);
    bool belongs = steps.back()->is_like(*steps[0]) && joined.fits() && joined.size() < before + alone;
    steps.clear();
    if (!belongs) compute_all(std::exchange(batch, {}));
    batch.push_back(std::move(destination));
  }
  compute_all(batch);
}

bool reduce(const std::shared_ptr<Expression>& step, PyObject* name, PyObject* out, PyObject* dims,
            PyObject* averages) {
  // What is summed is often used again, as in a softmax, and in a cache little is lost if it is not.
  if (has_product(Graph(step)) || (is_cached(*step) && is_worth_storing(step, 0.5))) return false;
  for (make_fit(step); step->is_step(); make_fit(step)) {
    Graph graph(step);
    if (store_costly(graph, {})) continue;
    Launch launch(Graph(step), false);
    if (launch.is_stale()) continue;
    call(attribute(device_kernels(step->device), "reduce"), name, out, launch.inputs, dims, launch.kernel, averages);
    return true;
  }
  return false;
}

}  // namespace rushlight
