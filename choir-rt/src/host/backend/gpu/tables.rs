//! Gives a GPU the large constants of its kernels. Each is copied once, and stays for the life of the process.

use super::constants::STREAM_NON_BLOCKING;
use super::sys::call;
use super::{Gpu, Handle};
use crate::host::backend::LoadRequest;
use crate::host::{Error, Result, lock};
use choir_abi::Table;
use std::borrow::Cow;
use std::ffi::CString;

/// Both drivers align an allocation to this many bytes.
const ALLOCATION_ALIGN: u64 = 256;

impl Gpu {
    /// Tells a module that was just loaded where its tables are.
    pub fn connect_tables(&self, module: Handle, LoadRequest { kernel, tables, .. }: &LoadRequest) -> Result<()> {
        for (index, table) in kernel.tables.iter().enumerate() {
            let stored = tables.get(index).filter(|stored| stored.len() as u64 == table.stored_size());
            let stored = stored.ok_or_else(|| Error::unsupported("its tables are not linked into this program"))?;
            let explain = |error: Error| error.and(format_args!("it has a constant table of {} bytes", table.size));
            let address = self.table_address(table, stored).map_err(explain)?;

            let name = CString::new(table.address_variable()).map_err(Error::invalid)?;
            let (mut variable, mut size) = (0, 0);
            // SAFETY: the module is live, and the pointers are to locals. The variable holds one address, and no kernel
            // of the module has run.
            unsafe {
                call!(self.api, module_variable(&mut variable, &mut size, module, name.as_ptr()))?;
                self.write(variable, &address.to_le_bytes())?;
            }
        }
        Ok(())
    }

    fn table_address(&self, table: &Table, stored: &[u8]) -> Result<u64> {
        let mut known = lock(&self.tables);
        if let Some(&address) = known.get(&table.symbol) {
            return Ok(address);
        }
        let (mut start, slack) = (0, table.align.saturating_sub(ALLOCATION_ALIGN));
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, allocate(&mut start, (table.size + slack) as usize))? };
        let address = start.next_multiple_of(table.align);
        // SAFETY: the table fits at that address, and nothing else has seen the memory.
        unsafe {
            let written = self.write(address, &relocated(table, stored, address));
            written.inspect_err(|_| drop(call!(self.api, free(start))))?;
        }
        known.insert(table.symbol.clone(), address);
        Ok(address)
    }

    /// Copies, and waits for that alone: a kernel in another stream may be waiting for the one that is being loaded.
    ///
    /// # Safety
    /// `to` has room for the bytes, and nothing else uses it.
    unsafe fn write(&self, to: u64, bytes: &[u8]) -> Result<()> {
        let mut stream = Handle::NULL;
        // SAFETY: the caller's promise. The stream is this function's own, and the copy has ended when it returns.
        unsafe {
            call!(self.api, stream_create(&mut stream, STREAM_NON_BLOCKING))?;
            let copied = call!(self.api, copy_in(to, bytes.as_ptr(), bytes.len(), stream));
            let ended = call!(self.api, stream_synchronize(stream));
            copied.and(ended).and(call!(self.api, stream_destroy(stream)))
        }
    }
}

/// The table as it must be at `address`. Its pointers lead to where it lies in this program.
fn relocated<'a>(table: &Table, stored: &'a [u8], address: u64) -> Cow<'a, [u8]> {
    let (content, offsets) = stored.split_at(table.size as usize);
    let distance = address.wrapping_sub(content.as_ptr().addr() as u64);
    let mut content = Cow::Borrowed(content);
    for &offset in offsets.as_chunks().0 {
        if let Some(pointer) = content.to_mut()[u64::from_le_bytes(offset) as usize..].first_chunk_mut() {
            *pointer = u64::from_le_bytes(*pointer).wrapping_add(distance).to_le_bytes();
        }
    }
    content
}
