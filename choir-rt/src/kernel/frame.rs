//! Turns a launch's machine-level arguments into a kernel's parameters, on the device.

use super::audit::Audit;
use super::axes::Axes;
use super::layout::{Dims, Flat, Grid, Rows};
use super::partition::Plan;
use super::{DeviceCopy, Out, Scatter, Shared, Tensor};
use bytemuck::Pod;

super::supplied! {
    fn __choir_dynamic_shared() -> *mut u8;
}

/// One thread's arguments. Parameters borrow from it, so a kernel that asks for `'static` does not compile.
pub struct Frame {
    arguments: *const *const u8,
    plan: Plan,
}

/// The slots of a parameter, as `choir_abi::ParamKind` lists them.
#[derive(Clone, Copy)]
#[repr(C)]
struct BufferSlots<T, Lengths>(*mut T, Lengths);

// Each method has one obligation: parameter `index` has that kind and type, and is taken once.
#[allow(clippy::missing_safety_doc)]
impl Frame {
    pub fn new(arguments: *const *const u8, partition: u32, chunk: usize) -> Self {
        Self { arguments, plan: Plan { partition, chunk } }
    }

    /// What is taken borrows the launch's buffers, and not the frame. So a type can name any lifetime for it.
    ///
    /// # Safety
    /// The result is used only while `self` is borrowed.
    pub unsafe fn for_launch(&self) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*core::ptr::from_ref(self) }
    }

    unsafe fn read<T>(&self, index: usize) -> T {
        // SAFETY: the entry passes a pointer to each parameter's slots.
        unsafe { self.arguments.add(index).read().cast::<T>().read() }
    }

    unsafe fn buffer<T, Lengths>(&self, index: usize) -> (*mut T, Lengths) {
        // SAFETY: the parameter has these slots, and no buffer's address is null. Unoptimised code does not say so
        // by itself, and every `Option` of a reference would keep a test for it.
        unsafe {
            let BufferSlots(start, lengths) = self.read::<BufferSlots<T, Lengths>>(index);
            core::hint::assert_unchecked(!start.is_null());
            (start, lengths)
        }
    }

    pub unsafe fn value<T: DeviceCopy>(&self, index: usize) -> T {
        // SAFETY: the slot holds the bytes of a `T`.
        unsafe { self.read(index) }
    }

    pub unsafe fn slice<T: DeviceCopy>(&self, index: usize) -> &[T] {
        // SAFETY: the launch borrows the view, so nothing writes it meanwhile.
        unsafe {
            let (start, [len]) = self.buffer::<T, [usize; 1]>(index);
            core::slice::from_raw_parts(start, len)
        }
    }

    pub unsafe fn reference<T: DeviceCopy>(&self, index: usize) -> &T {
        // SAFETY: as for a slice, and the launch checks that there is an element.
        unsafe { &*self.buffer::<T, ()>(index).0 }
    }

    pub unsafe fn tensor<T: DeviceCopy, const N: usize>(&self, index: usize) -> Tensor<'_, T, N> {
        // SAFETY: as for a slice, and the launch checks that the strides stay within the view.
        unsafe {
            let (start, axes) = self.buffer::<T, Axes<N>>(index);
            Tensor::from_raw_parts(start, axes)
        }
    }

    pub unsafe fn out<T: DeviceCopy>(&self, index: usize) -> Out<'_, T, Flat> {
        // SAFETY: the launch borrows the view mutably.
        unsafe {
            let (start, [len]) = self.buffer::<T, [usize; 1]>(index);
            Out::new(start, 1, len, Flat(()), self.plan, Audit::of::<T>(index))
        }
    }

    unsafe fn shaped_out<T: DeviceCopy, Layout>(&self, index: usize, layout: Layout) -> Out<'_, T, Layout> {
        // SAFETY: the launch borrows the view mutably, and the shape was checked against its length.
        unsafe {
            let (start, [rows, columns]) = self.buffer::<T, [usize; 2]>(index);
            Out::new(start, rows, columns, layout, self.plan, Audit::of::<T>(index))
        }
    }

    pub unsafe fn rows_out<T: DeviceCopy>(&self, index: usize) -> Out<'_, T, Rows> {
        // SAFETY: the caller's promise.
        unsafe { self.shaped_out(index, Rows(())) }
    }

    pub unsafe fn grid_out<T: DeviceCopy>(&self, index: usize) -> Out<'_, T, Grid> {
        // SAFETY: the caller's promise.
        unsafe { self.shaped_out(index, Grid(())) }
    }

    pub unsafe fn dims_out<T: DeviceCopy, const N: usize>(&self, index: usize) -> Out<'_, T, Dims<N>> {
        // SAFETY: the launch borrows the view mutably, and checks that the strides stay within it and do not overlap.
        unsafe {
            let (start, axes) = self.buffer::<T, Axes<N>>(index);
            let rows = axes.product_but_last(1);
            Out::new(start, rows, axes.size_from_end(0), Dims(axes), self.plan, Audit::of::<T>(index))
        }
    }

    pub unsafe fn scatter<T: DeviceCopy + Pod>(&self, index: usize) -> Scatter<'_, T> {
        // SAFETY: the launch borrows the view mutably.
        unsafe {
            let (start, [len]) = self.buffer::<T, [usize; 1]>(index);
            Scatter::from_raw_parts(start, len)
        }
    }

    pub unsafe fn shared<T: Pod>(&self, index: usize) -> Shared<'_, T> {
        const { assert!(align_of::<T>() <= 128, "shared memory that is sized at launch is aligned to 128 bytes at most") };
        // SAFETY: the launch reserves these bytes at an offset that is aligned for `T` and to 16, which the mask
        // tells the optimiser.
        unsafe {
            let [offset, len] = self.read::<[usize; 2]>(index);
            Shared::from_raw_parts(__choir_dynamic_shared().add(offset & 0xff_fff0).cast(), len)
        }
    }
}
