// Reads and writes the attributes of an operation that is `Packed` (packed.td).

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringExtras.h"

namespace choir {

struct PackedField {
  llvm::StringRef name;
  bool isOptional = false;
  unsigned groups = 0;
};

inline std::vector<PackedField> packedFields(llvm::StringRef list) {
  std::vector<PackedField> fields;
  for (llvm::StringRef word : llvm::split(list, ' ')) {
    PackedField &field = fields.emplace_back();
    field.isOptional = word.consume_back("?");
    auto [name, groups] = word.split('/');
    field.name = name;
    groups.getAsInteger(10, field.groups);
  }
  return fields;
}

// No packed attribute is a dictionary, so one in the first position holds them all, by name.
inline llvm::LogicalResult readPacked(mlir::DialectBytecodeReader &reader, mlir::OperationState &state,
                                      llvm::StringRef list) {
  for (const PackedField &field : packedFields(list)) {
    mlir::Attribute value;
    if (field.groups) {
      std::vector<int32_t> sizes(field.groups);
      if (failed(reader.readSparseArray(llvm::MutableArrayRef<int32_t>(sizes))))
        return llvm::failure();
      value = mlir::DenseI32ArrayAttr::get(state.getContext(), sizes);
    } else if (failed(field.isOptional ? reader.readOptionalAttribute(value) : reader.readAttribute(value))) {
      return llvm::failure();
    }
    if (auto all = llvm::dyn_cast_or_null<mlir::DictionaryAttr>(value)) {
      state.addAttributes(all.getValue());
      break;
    }
    if (value)
      state.addAttribute(field.name, value);
  }
  return llvm::success();
}

inline void writePacked(mlir::DialectBytecodeWriter &writer, mlir::Operation *op, llvm::StringRef list) {
  mlir::NamedAttrList all(llvm::cast_or_null<mlir::DictionaryAttr>(op->getPropertiesAsAttribute()));
  auto write = [&](const PackedField &field, mlir::Attribute value) {
    if (field.groups)
      writer.writeSparseArray(llvm::cast<mlir::DenseI32ArrayAttr>(value).asArrayRef());
    else if (field.isOptional)
      writer.writeOptionalAttribute(value);
    else
      writer.writeAttribute(value);
  };
  std::vector<PackedField> fields = packedFields(list);
  auto isPresent = [&](const PackedField &field) { return bool(all.get(field.name)); };
  auto isMissing = [&](const PackedField &field) { return !field.isOptional && !isPresent(field); };
  if (llvm::any_of(fields, isMissing) || size_t(llvm::count_if(fields, isPresent)) != all.getAttrs().size())
    return write(fields.front(), all.getDictionary(op->getContext()));
  for (const PackedField &field : fields)
    write(field, all.get(field.name));
}

} // namespace choir
