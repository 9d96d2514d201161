// What stands behind every public operation. All calls are checked, run and recorded here.
#pragma once

#include "autograd/node.h"
#include "dispatch/signature.h"

namespace rushlight {

struct Pointwise;

// In the order of `Role` in `_dispatch/definitions.py`.
enum class Role : uint8_t { kComposite, kFunction, kView, kMutating };

// What a derivative rule receives for one of its parameters.
struct Source {
  // In the order of `Origin` in `_dispatch/definitions.py`.
  enum Origin : uint8_t { kGrad, kGrads, kNeeds, kArgument, kAttribute, kResult };
  Origin origin;
  Index index;
  Ref<> attribute;
};

struct Rule {
  Ref<> function;
  Dims parameters;  // Those whose gradients it returns.
  std::vector<Source> sources;
};

// A parameter that gets edges in the graph.
struct Slot {
  Index parameter;
  Index rule;  // Negative if nobody has written one.
};

struct Definition {
  explicit Definition(PyObject* description);

  Signature signature;
  Role role;
  Ref<> body;
  Ref<> shortcut;    // Unless it is None, it is tried before `body`, and returns None to decline.
  Ref<> plain_body;  // Serves in place of `body`, without the last `extras` arguments, while those are the defaults.
  Index extras;
  Ref<> plain_keywords;
  Pointwise* pointwise;
  Dims tensor_parameters;  // Those that may hold tensors.
  std::vector<Rule> rules;
  std::vector<Slot> slots;
  Ref<> node_type;    // A type, or a function of the arguments that gives one.
  Ref<> result_type;  // Wraps a tuple of results, unless it is None.
  Ref<> overload;     // Gets the calls that do not fit the signature, unless it is None.
  Index dtype_parameter;
  mutable bool was_recorded = false;
  bool takes_subclasses, is_inplace, is_elementwise, mixes_devices, may_fill_repeats;
};

// Operators are never freed, so nodes and versions borrow from them.
struct Operator : PyObject {
  vectorcallfunc vectorcall;
  PyObject* dict;
  PyObject* name;
  Definition* prepared;
  PyObject* stand_in;  // Under `compile`, a body that is tried first, or None. Null until it is first wanted.

  static inline PyTypeObject* type;
  // Built on first use, so that defining an operator costs next to nothing.
  const Definition& definition();
};

// Puts plain views in place of the tensors whose classes shadow methods, so that no body or rule calls those.
void hide_subclasses(Arguments& arguments, Index first = 0);
// Runs a call that nothing has intercepted.
Ref<> bind_and_run(Operator& op, PyObject* const* given, Index count, PyObject* names);

}  // namespace rushlight
