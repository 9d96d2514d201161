// The CTC loss and its gradient, by the forward-backward algorithm: it sums over all alignments of a target.
#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"

namespace rushlight::cpu::ISA {
namespace {

template <class T>
constexpr T kNever = -std::numeric_limits<T>::infinity();

template <class V>
[[gnu::noinline]] V log_sum(V a, V b, V c) {
  V peak = a > b ? a : b;
  peak = peak > c ? peak : c;
  V shift = peak == kNever<Lane<V>> ? V{} : peak;
  auto share = [&](V x) { return math::exp(math::at_least(x - shift, -60)); };
  return math::log(share(a) + share(b) + share(c)) + peak;
}

// One sample. Its states are the labels, with a blank before, between and after them.
template <class T>
struct Trellis {
  using V = Vec<T>;
  const T* log_probs;
  const Index* labels;
  Index step, steps, classes, states, blank, pitch = round_up(states, kLanes<T>) + 2;

  Index label(Index state) const { return state % 2 ? labels[state / 2] : blank; }

  // Fills a row of `table` for each time with the log-probability of arriving at each state, before its own label is
  // read. Backwards, both time and states run from the end. Returns the log-probability of the whole target.
  T walk(T* table, bool backwards) const {
    Scratch memory(3 * pitch * sizeof(T));
    T *previous = memory.as<T>(), *emitted = previous + pitch, *skip = emitted + pitch;
    std::fill_n(previous, 3 * pitch, kNever<T>);
    std::vector<Index> order(states);
    for (Index state = 0; state < states; ++state) {
      order[state] = label(backwards ? states - 1 - state : state);
      if (state >= 2 && order[state] != order[state - 2]) skip[state] = 0;
    }
    previous[2] = 0;
    SignalPoll poll;
    for (Index time = 0; time < steps; ++time, poll.note(8 * states)) {
      const T* now = log_probs + (backwards ? steps - 1 - time : time) * step;
      for (Index state = 0; state < states; ++state) emitted[state] = now[order[state]];
      for (Index state = pitch - 2 - kLanes<T>; state >= 0; state -= kLanes<T>) {
        T* from = previous + state;
        V arriving = log_sum(load(from + 2), load(from + 1), load(from) + load(skip + state));
        if (table) store(table + time * pitch + state, arriving);
        store(from + 2, arriving + load(emitted + state));
      }
    }
    return log_sum(splat<V>(previous[states + 1]), splat<V>(previous[states]), splat<V>(kNever<T>))[0];
  }

  // As in PyTorch, this is the gradient of the scores whose `log_softmax` the log-probabilities are.
  T differentiate(T* slopes) const {
    Scratch memory(2 * steps * pitch * sizeof(T));
    T *ahead = memory.as<T>(), *behind = ahead + steps * pitch, total = walk(ahead, false);
    walk(behind, true);
    SignalPoll poll;
    for (Index time = 0; time < steps; ++time, poll.note(8 * states)) {
      const T *now = log_probs + time * step, *rest = behind + (steps - 1 - time) * pitch;
      T *out = slopes + time * step, *through = ahead + time * pitch;
      if (total == kNever<T>) {
        std::fill_n(out, classes, std::numeric_limits<T>::quiet_NaN());
        continue;
      }
      for (Index at = 0; at < classes; at += kLanes<T>)
        store_some(out + at, math::exp(load_some(now + at, classes - at)), classes - at);
      for (Index state = 0; state < states; ++state) through[state] += now[label(state)] + rest[states - 1 - state];
      for (Index state = 0; state < states; state += kLanes<T>) {
        V share = load(through + state) - total;
        store(through + state, share < -60 ? V{} : math::exp(math::at_least(share, -60)));
      }
      for (Index state = 0; state < states; ++state) out[label(state)] -= through[state];
    }
    return total;
  }
};

void ctc_loss(const Array& losses, const Maybe& slopes, const Array& log_probs, const Array& targets,
              const Dims& input_lengths, const Dims& target_lengths, Index blank) {
  check_alike(slopes ? *slopes : log_probs, log_probs);
  Index batch = input_lengths.size();
  if (log_probs.ndim() != 3 || targets.ndim() != 2 || log_probs.shape[1] != batch || targets.shape[0] != batch ||
      target_lengths.size() != batch || losses.numel() != batch || losses.dtype != log_probs.dtype ||
      targets.dtype != DType::Int64 || !targets.is_contiguous() || !losses.is_contiguous())
    fail(PyExc_RuntimeError, "the kernel cannot align ", log_probs.shape, " with ", targets.shape);
  Index times = log_probs.shape[0], classes = log_probs.shape[2], longest = targets.shape[1];
  for (Index sample = 0; sample < batch; ++sample) {
    Index steps = input_lengths[sample], length = target_lengths[sample];
    if (steps < 0 || steps > times || length < 0 || length > longest)
      fail(PyExc_RuntimeError, "the lengths ", steps, " and ", length, " are not within ", times, " and ", longest);
    for (Index at = -1; at < length; ++at)
      if (Index label = at < 0 ? blank : targets.as<Index>()[sample * longest + at]; label < 0 || label >= classes)
        fail(PyExc_RuntimeError, "the label ", label, " is not among the ", classes, " classes");
  }
  dispatch(kFloats, losses.dtype, [&]<class T>() {
    parallel_for(batch, times * (longest + 4) * 16 + 64, [&](Index begin, Index end) {
      for (Index sample = begin; sample < end; ++sample) {
        Trellis<T> trellis{log_probs.as<T>() + sample * classes,
                           targets.as<Index>() + sample * longest,
                           batch * classes,
                           input_lengths[sample],
                           classes,
                           2 * target_lengths[sample] + 1,
                           blank};
        T* own = slopes ? slopes->as<T>() + sample * classes : nullptr;
        losses.as<T>()[sample] = -(own ? trellis.differentiate(own) : trellis.walk(nullptr, false));
        for (Index time = trellis.steps; own && time < times; ++time)
          std::fill_n(own + time * trellis.step, classes, T{});
      }
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(ctc) { module.def<ctc_loss>("ctc_loss"); }

}  // namespace rushlight::cpu::ISA
