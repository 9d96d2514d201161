#include "cpu/families.h"
#include "tensor/bind.h"

namespace rushlight {

using Part = void(Module&);
Part define_dtypes, define_storage, define_size, define_tensor, define_shapes, define_views, define_from_data,
    define_exchange, define_nodes, define_history, define_grad_attributes, define_writes, define_modes,
    define_pointwise, define_operators, define_interception, define_reads, define_deferral, define_launches,
    define_members, define_conjugation, define_duals;

}  // namespace rushlight

PyMODINIT_FUNC PyInit__core() {
  using namespace rushlight;
  static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "rushlight._core", .m_size = -1};
  return guarded([] {
    Ref<> object = own(PyModule_Create(&definition));
    Module core(object);
    core.add("hooks", Hook::table = own(PyDict_New()).release());
    for (Part* define : {define_dtypes,          define_storage,   define_size,     define_tensor,    define_shapes,
                         define_views,           define_from_data, define_exchange, define_nodes,     define_history,
                         define_grad_attributes, define_writes,    define_modes,    define_pointwise, define_operators,
                         define_interception,    define_reads,     define_deferral, define_launches,  define_members,
                         define_conjugation,     define_duals})
      define(core);
    Ref<> kernels = own(PyModule_New("rushlight._core.cpu"));
    Module cpu_module(kernels);
    cpu::define_kernels(cpu_module);
    core.add("cpu", kernels);
    return object.release();
  });
}
