// How an operation is saved as bytecode once its attributes have changed.
//
// ODS saves attributes by position, so one more of them, or one that becomes optional, would make every saved file
// unreadable. `Packed` fixes the positions for good, in ODS's own order: alphabetical, with a `?` after each optional
// attribute, and last any sizes of operand groups, as `operandSegmentSizes/COUNT`. An operation that does not fit its
// list is saved by names. The code is in packed.h.
class Packed<string fields> { string packed = fields; }

class Packable {
  string packed = "";
  bit useCustomPropertiesEncoding = !not(!empty(packed));
  code packing = !if(useCustomPropertiesEncoding, !subst("FIELDS", packed, [{
    LogicalResult $cppClass::readProperties(DialectBytecodeReader &reader, OperationState &state) {
      return ::choir::readPacked(reader, state, "FIELDS");
    }
    void $cppClass::writeProperties(DialectBytecodeWriter &writer) { ::choir::writePacked(writer, *this, "FIELDS"); }
  }]), "");
  code extraClassDefinition = packing;
}
