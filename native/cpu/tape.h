// A tape of kernel calls. It is recorded while a graph runs once, and replayed on other inputs without Python.
//
// A kernel that is defined with `def_replayable` is noted with its converted arguments. Any other access to the memory
// of an input, or of what was computed from one, spoils the recording.
#pragma once

#include <memory>

#include "tensor/bind.h"

namespace rushlight::cpu {

// A kernel may take any type that holds only plain values, or has a member `for_each_array`.
template <class T>
void for_each_array(T& value, auto& visit) {
  if constexpr (std::is_same_v<T, Array>) visit(value);
  else if constexpr (requires { value.for_each_array(visit); }) value.for_each_array(visit);
  else if constexpr (requires { value.has_value(); }) value ? for_each_array(*value, visit) : void();
  else if constexpr (std::is_same_v<T, std::vector<Array>>) std::ranges::for_each(value, visit);
}

// Where an array lies: in one of the tape's buffers, whose address each replay supplies.
struct Place {
  Index buffer, offset;
};

struct Step {
  virtual ~Step() = default;
  // False if the kernel's answer differs from the recorded one, by which the operator chose what came next.
  virtual bool run(char* const* buffers) const = 0;
  std::vector<Place> places;
  std::optional<bool> answer;
};

class Recorder;
// The call that is being recorded. Until it ends, memory may be reached.
class RecordedCall {
 public:
  explicit RecordedCall(std::span<PyObject* const> arguments);
  ~RecordedCall();
  Place place_of(const Array& array);
  void add(std::unique_ptr<Step> step);

 private:
  void gather(PyObject* argument);
  Recorder& recorder_;
  std::vector<Ref<Storage>> storages_;
};

template <class Result, class... Parameters>
class KernelStep : public Step {
 public:
  using Function = Result (*)(Parameters...);

  template <size_t... At>
  [[gnu::cold]] static Ref<> record(Function function, PyObject* const* arguments, std::index_sequence<At...>) {
    RecordedCall call({arguments, sizeof...(Parameters)});
    std::tuple<Argument<std::remove_cvref_t<Parameters>>...> held(arguments[At]...);
    auto step = std::apply([&](auto&... each) { return std::make_unique<KernelStep>(function, each.value...); }, held);
    visit(step->values_, [&](Array& array) { step->places.push_back(call.place_of(array)); });
    if constexpr (std::is_void_v<Result>) std::apply(function, step->values_);
    else step->answer = std::apply(function, step->values_);
    Ref<> result = step->answer ? to_python(*step->answer) : none();
    call.add(std::move(step));
    return result;
  }

  KernelStep(Function function, const std::remove_cvref_t<Parameters>&... values)
      : function_(function), values_(values...) {}

  bool run(char* const* buffers) const override {
    Values values = values_;
    const Place* place = places.data();
    visit(values, [&](Array& array) { array.data = buffers[place->buffer] + place->offset, ++place; });
    if constexpr (std::is_void_v<Result>) return std::apply(function_, values), true;
    else return std::apply(function_, values) == *answer;
  }

 private:
  using Values = std::tuple<std::remove_cvref_t<Parameters>...>;
  static void visit(Values& values, auto body) {
    std::apply([&](auto&... each) { (for_each_array(each, body), ...); }, values);
  }

  Function function_;
  Values values_;
};

template <class Result, class... Parameters>
Ref<> record(Result (*function)(Parameters...), PyObject* const* arguments, Index count) {
  if (count != sizeof...(Parameters)) return invoke(function, count, [&](size_t at) { return arguments[at]; });
  return KernelStep<Result, Parameters...>::record(function, arguments, std::index_sequence_for<Parameters...>{});
}

// As `module.def`, for a kernel that returns nothing or a bool, and touches no Python object.
template <auto function>
void def_replayable(Module& module, const char* name) {
  auto entry = [](PyObject*, PyObject* const* arguments, Py_ssize_t count) {
    return guarded([&] {
      if (is_recording()) [[unlikely]]
        return record(function, arguments, count).release();
      return invoke(function, count, [&](size_t at) { return arguments[at]; }).release();
    });
  };
  module.add_function({name, as_c_function(+entry), METH_FASTCALL, nullptr});
}

}  // namespace rushlight::cpu
