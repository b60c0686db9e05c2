//! What no device can do. A line that ends in `//~` has an error, whose text holds each of the phrases there.

mod helpers;

use choir_rt::prelude::*;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

#[kernel]
fn vector(n: usize, out: Scatter<u32>) {
    let values = vec![1u32; n]; //~ cannot allocate | fixed-size array
    out.store(0, values.iter().sum());
}

#[kernel]
fn in_a_helper(n: u32, out: Scatter<u32>) {
    out.store(0, helpers::outer(n)); //~ cannot allocate | helpers.rs:2:5, in `forbidden::helpers::outer` | helpers.rs:6:
}

#[kernel]
fn boxed(n: u32, out: Scatter<u32>) {
    let value = std::hint::black_box(Box::new(n)); //~ cannot allocate
    out.store(0, *value);
}

#[kernel]
fn stable_sort(values: &[[u32; 2000]], out: Scatter<u32>) {
    let mut own = values[0];
    own.sort(); //~ kernel cannot allocate
    out.store(0, own[1]);
}

#[kernel]
fn recursion(n: u32, out: Scatter<u32>) {
    out.store(0, helpers::leaves(n)); //~ `forbidden::helpers::leaves` is recursive | write it as a loop
}

#[kernel]
fn recursion_through_a_pointer(n: u32, out: Scatter<u32>) {
    out.store(0, helpers::STEPS[n as usize % 2](n)); //~ write it as a loop
}

#[kernel]
fn in_a_call(n: u32, out: Scatter<u32>) {
    out.store(0, helpers::apart(n)); //~ cannot allocate | in `forbidden::helpers::apart` | helpers.rs:6:
}

#[kernel]
fn not_cooperative() {
    gpu::grid_barrier(); //~ may run one after another | `#[kernel(cooperative)]`
}

fn meets() {
    gpu::grid_barrier();
}

#[kernel(cluster = 2)]
fn only_a_cluster() {
    meets(); //~ `#[kernel(cooperative)]` | in `forbidden::meets`
}

#[kernel(cooperative)]
fn no_cluster(out: Scatter<usize>) {
    out.store(0, gpu::cluster::rank()); //~ the kernel has none | `#[kernel(cluster = 2)]`
}

#[kernel]
fn no_cluster_to_wait_for() {
    gpu::cluster::barrier(); //~ the kernel has none
}

#[kernel(cluster = (4, 4))]
fn large_cluster() {} //~ from 1 to 8 blocks | (4, 4, 1)

#[kernel]
fn tree_of_barriers() {
    helpers::barriers(); //~ too large to compile | a barrier | call it from a loop
}

static mut COUNT: u32 = 0;
static TICKETS: AtomicU32 = AtomicU32::new(0);
thread_local!(static OWN: Cell<u32> = const { Cell::new(0) });

#[kernel]
fn mutable_static(out: Scatter<u32>) {
    out.store(0, unsafe { COUNT }); //~ `forbidden::COUNT`, a static that can change | pass its value as a parameter
}

#[kernel]
fn atomic_static(out: Scatter<u32>) {
    out.store(0, TICKETS.fetch_add(1, Ordering::Relaxed)); //~ `forbidden::TICKETS`, a static that can change
}

#[kernel]
fn thread_local(out: Scatter<u32>) {
    out.store(0, OWN.get()); //~ thread-local `forbidden::OWN` | use a local variable
}

#[kernel]
fn prints(n: u32) {
    println!("{n}"); //~ standard streams | `gpu::println!`
}

#[kernel]
fn reads_a_file(out: Scatter<u32>) {
    out.store(0, std::fs::exists("x").is_ok().into()); //~ needs the operating system | do this on the host
}

#[kernel]
fn assembly() {
    unsafe { std::arch::asm!("nop") }; //~ inline assembly | cfg(not(choir_device))
}

unsafe extern "C" {
    safe fn rand() -> u32;
}

#[kernel]
fn foreign(out: Scatter<u32>) {
    out.store(0, rand()); //~ `rand`, which is not written in Rust
}

#[kernel]
fn large_arguments(table: [u32; 2000], out: Scatter<u32>) { //~ the limit is 4096 | take it as `&T`
    out.store(0, table[7]);
}

#[kernel]
fn large_locals(at: usize, out: Scatter<u32>) { //~ bytes of local variables | keep large arrays in a buffer
    let mut table = [0; 100_000];
    table[at] = 1;
    out.store(0, table[at / 2]);
}

#[kernel]
fn large_shared(at: usize, out: Scatter<u32>) { //~ shared memory | `Shared<T>`
    out.store(0, shared!([u32; 100_000]).load(at));
}

#[kernel(targets(voodoo))]
fn unknown_target() {} //~ `voodoo` in `targets(..)` is not a target | `sm_80`

#[kernel]
fn faultless(out: Scatter<u32>) {
    out.store(0, 1);
}

/// Types of one size and alignment, which the host and the device would read differently.
mod sides {
    #[cfg(choir_device)]
    pub use choir_rt::__private::mlir::bf16 as Half;
    #[cfg(not(choir_device))]
    pub use choir_rt::__private::mlir::f16 as Half;
    #[cfg(choir_device)]
    pub use bool as Byte;
    #[cfg(not(choir_device))]
    pub use u8 as Byte;
}

#[derive(Clone, Copy, DeviceCopy)]
pub struct Nested(pub Option<[(u32, sides::Half); 2]>);

#[derive(Clone, Copy, DeviceCopy)]
pub struct Foreign(#[device_copy(pod)] pub sides::Half);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(u8)]
pub enum Numbered {
    First = 1 + cfg!(choir_device) as u8,
    Second(u8),
}

#[kernel] //~ other types
fn other_element(_bytes: Out<sides::Byte>) {}

#[kernel] //~ other types
fn other_lanes(_halves: &[choir_rt::Vector<sides::Half, 2>]) {}

#[kernel] //~ other types
fn other_field(_value: Nested) {}

#[kernel] //~ other types
fn other_pod_field(_value: &Foreign) {}

#[kernel] //~ other types
fn other_discriminant(_value: Numbered) {}

fn main() {
    println!("The host may allocate and print: {}", helpers::outer(1));
}
