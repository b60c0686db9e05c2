//! The memory that one call of a function allocates.

use crate::host::destination::Destination;
use crate::host::{Arg, Buffer, Error, Result, transfer};
use choir_abi::mlir::{Arena, Interface, Lifetimes, Temporary};
use std::ops::Range;

pub(super) struct Temporaries<'a> {
    all: &'a [Temporary],
    lifetimes: &'a Lifetimes,
    sizes: Vec<Vec<u64>>,
    places: Vec<Range<usize>>,
    /// Nothing if there are no temporaries.
    memory: Option<Buffer<u8>>,
}

impl<'a> Temporaries<'a> {
    /// `values` are those of the interface's steps.
    pub fn new(
        on: Destination<'_>,
        interface: &'a Interface,
        lifetimes: &'a Lifetimes,
        values: &[i64],
    ) -> Result<Self> {
        let all = &interface.temporaries;
        let size = |step: &usize| {
            let negative = |_| Error::invalid(format_args!("a temporary would have the size {}", values[*step]));
            u64::try_from(values[*step]).map_err(negative)
        };
        let sizes = all.iter().map(|it| it.sizes.iter().map(size).collect()).collect::<Result<Vec<Vec<u64>>>>()?;
        let Arena { places, bytes } =
            lifetimes.place(|it| sizes[it].iter().copied().fold(all[it].element_size, u64::saturating_mul));
        let places = places.into_iter().map(|place| place.start as usize..place.end as usize).collect();
        // SAFETY: only kernels see the memory. Each temporary is zeroed, or the kernels write it before they read it.
        let memory = (!all.is_empty()).then(|| unsafe { Buffer::uninit(on, bytes as usize) }).transpose()?;
        Ok(Self { all, lifetimes, sizes, places, memory })
    }

    /// Readies those that this launch is the first to use. It gives the view and the sizes of any that it uses.
    pub fn for_launch<'b>(
        &'b mut self,
        on: Destination<'_>,
        launch: usize,
    ) -> Result<impl Fn(usize) -> (Arg<'b>, &'b [u64]) + use<'b>> {
        let (all, sizes, places): (&[Temporary], _, _) = (self.all, &self.sizes, &self.places);
        let mut whole = Arg::ABSENT;
        if let Some(memory) = &mut self.memory {
            for &temporary in self.lifetimes.born_at(launch).iter().filter(|it| all[**it].is_zeroed) {
                transfer::zero(on, memory.slice_mut(places[temporary].clone())?)?;
            }
            whole = Arg::write(memory);
        }
        Ok(move |it: usize| (whole.part(places[it].clone(), all[it].element_size as usize), &sizes[it][..]))
    }
}
