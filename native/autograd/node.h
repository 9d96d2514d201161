// One step of the autograd graph.
#pragma once

#include "tensor/tensor.h"

namespace rushlight {

struct Operator;
class Arguments;

struct Node : PyObject {
  // Where the gradient of one input goes.
  struct Edge {
    Node* node;
    uint32_t output_index;
    uint32_t slot;
  };
  struct Saved {
    PyObject* value;
    int32_t output_index;  // Negative unless `value` is a detached alias of one of this node's results.
  };
  // A saved tensor, and the version at which it must still be.
  struct Guard {
    Tensor* tensor;
    uint32_t version;
  };
  struct Output {
    DType dtype;
    Device device;
    uint8_t ndim;
    Index first_size;
    bool takes_any_dtype;  // For a leaf whose `grad_dtype` is None.
  };

  Operator* op;       // Null for a node whose Python class has a `_backward` method.
  PyObject* maker;    // With `op`, the name of the operator that the user called. The node's own may be another's.
  uint64_t sequence;  // Larger than that of every node that the edges lead to.
  uint64_t active_rules;
  uint64_t last_visit;    // The number of the latest search that reached this node.
  uint32_t view_version;  // For a view's node: the version of the base that it describes.
  bool is_released;
  bool was_compiled;  // Made under `compile`, so the backward walk defers its kernels from here on.
  PyObject* hooks;
  PyObject* metadata;
  PyObject* weak_references;
  struct Lists {
    SmallVector<Edge, 2> edges;
    SmallVector<Saved, 3> saved;
    SmallVector<Guard, 2> guards;
    SmallVector<Output, 1> outputs;
    SmallVector<Index, 4> sizes;
  } lists;

  static inline PyTypeObject* type;
  static Ref<Node> create(PyObject* type);

  void connect(PyObject* input, uint32_t slot);
  void take_sequence_number();
  // Notes what the gradient of the next result must look like. `result` need not be a tensor.
  void describe_output(PyObject* result);
  // Describes the next result, and makes this node its history if it can have a gradient.
  void adopt_output(PyObject* result);
  DimSpan output_shape(Index at) const {
    return {lists.sizes.data() + lists.outputs[at].first_size, lists.outputs[at].ndim};
  }
  // Fills the place `at` among the saved values.
  void save(Index at, Ref<> value, int32_t output_index = -1);
  Ref<> unpack(Index at);
  void check_saved_tensors();
};

// These depend on an operator's rules, so `dispatch/rules.cpp` supplies them.

Operator& as_operator(PyObject* object);
// Makes the node for a call, before its body runs. Null if no gradient is to flow.
Ref<Node> record(Operator& op, const Arguments& arguments);
void attach_results(Node& node, PyObject* results);
// The gradient for each edge. With `wanted`, only for those that lead to a node in that set.
Ref<> differentiate(Node& node, PyObject* grads, PyObject* wanted);

}  // namespace rushlight
