#include "core/bind.h"
#include "cpu/families.h"

namespace rushlight {

#define RUSHLIGHT_PARTS(X)                                                                                         \
  X(dtypes)                                                                                                        \
  X(storage)                                                                                                       \
  X(size)                                                                                                          \
  X(tensor) X(shapes) X(views) X(sequences) X(exchange) X(nodes) X(history) X(writes) X(thread_state) X(pointwise) \
      X(operators)

#define X(part) void define_##part(Module&);
RUSHLIGHT_PARTS(X)
#undef X

}  // namespace rushlight

PyMODINIT_FUNC PyInit__core() {
  using namespace rushlight;
  static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "rushlight._core", .m_size = -1};
  return guarded([] {
    Ref<> object = own(PyModule_Create(&definition));
    Module core(object);
    core.add("hooks", Hook::table = own(PyDict_New()).release());
#define X(part) define_##part(core);
    RUSHLIGHT_PARTS(X)
#undef X
    Ref<> kernels = own(PyModule_New("rushlight._core.cpu"));
    Module cpu_module(kernels);
    cpu::define_kernels(cpu_module);
    core.add("cpu", kernels);
    return object.release();
  });
}
