//! Spells out each `memref.expand_shape` that splits a dimension into several dynamic ones. Upstream's lowering takes
//! it that there is one at most.

use crate::ir::{DYNAMIC, Op, TypeExt, ValueLike, dynamic_sizes, integers, join, rewrite, shape_numbers};
use choir_compiler::Result;

pub(crate) fn run(root: Op<'_>) -> Result<()> {
    rewrite(root, &["memref.expand_shape"], |code, op, operands| {
        let ty = op.output().r#type();
        let fixed = shape_numbers(ty);
        let groups: Vec<_> = op.array("reassociation").into_iter().filter_map(integers).collect();
        if groups.iter().all(|group| group.iter().filter(|dim| fixed[**dim as usize] == DYNAMIC).count() < 2) {
            return Ok(None);
        }
        let source = code.take_apart(operands[0]);
        let sizes = code.mixed(op, "static_output_shape", &operands[1..]);
        let mut strides = sizes.clone();
        for (group, mut stride) in groups.into_iter().zip(source.strides) {
            for dim in group.into_iter().rev() {
                strides[dim as usize] = stride;
                stride = code.arith("muli", stride, sizes[dim as usize]);
            }
        }
        let shape: String = ty.sizes().iter().map(|size| size.map_or("?x".into(), |size| format!("{size}x"))).collect();
        let layout = format!("strided<[{}], offset: ?>", join(fixed.iter().map(|_| "?")));
        let strided = code.ty(&format!("memref<{shape}{}, {layout}>", ty.element())).in_space(ty.space());
        let parts = [&[source.base][..], &[source.offset], &dynamic_sizes(ty, &sizes), &strides];
        let view = code.op("memref.reinterpret_cast", &[]).segments(&parts).i64s("static_offsets", &[DYNAMIC]);
        let view = view.i64s("static_sizes", &fixed).i64s("static_strides", &vec![DYNAMIC; fixed.len()]).value(strided);
        Ok(Some(vec![code.cast("memref.cast", view, ty)]))
    })
}
