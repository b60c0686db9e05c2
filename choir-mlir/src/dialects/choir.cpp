// Registers the `choir` dialect, and reads for src/ir what the C API cannot. The passes are in Rust.

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "choir.dialect.h.inc"
#define GET_OP_CLASSES
#include "choir.ops.h.inc"

#include "choir.dialect.cpp.inc"
#define GET_OP_CLASSES
#include "choir.ops.cpp.inc"

void choir::ChoirDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "choir.ops.cpp.inc"
      >();
}

using namespace mlir;

extern "C" {
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Choir, choir, choir::ChoirDialect)

MlirType choir_inner_type(MlirType type) {
  Type first;
  unwrap(type).walkImmediateSubElements([](Attribute) {}, [&](Type inner) { first = first ? first : inner; });
  return wrap(first);
}

MlirType choir_replace_types(MlirType type, MlirType (*change)(MlirType, const void *), const void *data) {
  return wrap(unwrap(type).replace([&](Type part) { return std::optional(unwrap(change(wrap(part), data))); }));
}

MlirStringRef choir_gpu_case(MlirAttribute attribute) {
  return wrap(llvm::TypeSwitch<Attribute, StringRef>(unwrap(attribute))
                  .Case<gpu::AddressSpaceAttr, gpu::AllReduceOperationAttr, gpu::DimensionAttr,
                        gpu::MMAElementwiseOpAttr, gpu::ShuffleModeAttr>(
                      [](auto known) { return gpu::stringifyEnum(known.getValue()); })
                  .Default(StringRef()));
}

bool choir_stored_elements(MlirAttribute attribute, MlirStringRef *bytes) {
  ArrayRef<char> data;
  auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(attribute));
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(attribute)))
    data = dense.getRawData();
  else if (resource && resource.getRawHandle().getBlob())
    data = resource.getRawHandle().getBlob()->getData();
  else
    return false;
  *bytes = {data.data(), data.size()};
  return true;
}

MlirType choir_gpu_matrix(MlirType type, int64_t *shape, bool *isLeft, bool *isSum) {
  auto matrix = dyn_cast<gpu::MMAMatrixType>(unwrap(type));
  if (!matrix)
    return {};
  llvm::copy(matrix.getShape(), shape);
  *isLeft = matrix.getOperand() == "AOp";
  *isSum = matrix.getOperand() == "COp";
  return wrap(matrix.getElementType());
}
}
