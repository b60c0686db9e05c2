//! Branches, calls, barriers, waits, and the wave's own settings.

use super::decoder::{Decoded, Decoder, Uniform, fallible, on_wave, unknown};
use crate::alu::Type;
use crate::assembly::number;
use crate::machine::registers::{EXEC, FLAT_SCRATCH, M0, SCC, VCC};
use crate::machine::waits::{Access, Counter, Registers};
use crate::machine::{Action, State, Wave};
use choir_driver_core::failure::{Result, violation};
use std::sync::LazyLock;
use std::time::Instant;

const WORD: Type = Type::Unsigned(32);
const ADDRESS: Type = Type::Unsigned(64);
/// The number of the block's own barrier.
const BLOCK_BARRIER: u64 = u32::MAX as u64;

/// They bear on timing, on caches, or on counters of what fills no register.
const WITHOUT_EFFECT: &str = "s_nop v_nop ds_nop s_clause s_delay_alu s_wait_alu s_waitcnt_depctr s_setprio s_version \
    s_inst_prefetch s_set_inst_prefetch_distance s_prefetch_inst s_prefetch_inst_pc_rel s_prefetch_data \
    s_prefetch_data_pc_rel s_buffer_prefetch_data s_icache_inv s_dcache_inv s_dcache_inv_vol s_dcache_wb \
    s_dcache_wb_vol s_gl1_inv s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_wakeup s_sendmsg \
    v_pipeflush v_clrexcp s_waitcnt_vscnt s_waitcnt_expcnt s_wait_storecnt s_wait_expcnt s_wait_samplecnt \
    s_wait_bvhcnt global_wb";

/// `None` if it is another kind of instruction.
pub fn decode(decoder: &mut Decoder<'_>) -> Decoded<Option<Action>> {
    let name = decoder.name;
    let action = match name {
        "s_branch" => branch(decoder, |_| true)?,
        "s_cbranch_scc0" => branch(decoder, |wave| wave.scalars[SCC] == 0)?,
        "s_cbranch_scc1" => branch(decoder, |wave| wave.scalars[SCC] != 0)?,
        "s_cbranch_vccz" => branch(decoder, |wave| wave.mask(VCC) == 0)?,
        "s_cbranch_vccnz" => branch(decoder, |wave| wave.mask(VCC) != 0)?,
        "s_cbranch_execz" => branch(decoder, |wave| wave.mask(EXEC) == 0)?,
        "s_cbranch_execnz" => branch(decoder, |wave| wave.mask(EXEC) != 0)?,
        "s_getpc_b64" | "s_setpc_b64" | "s_swappc_b64" | "s_call_b64" => call(decoder)?,
        "s_endpgm" => on_wave(|wave| wave.stop(State::Ended)),
        "s_trap" | "s_sethalt" | "s_sendmsghalt" => failing("the kernel trapped"),
        "s_code_end" | "v_illegal" => failing("this is no instruction that may run"),
        "s_sleep" | "s_sleep_var" => on_wave(Wave::poll),
        "s_barrier" | "s_barrier_signal" | "s_barrier_wait" => barrier(decoder)?,
        "s_memtime" | "s_memrealtime" | "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" => message(decoder)?,
        "s_getreg_b32" | "s_setreg_b32" | "s_setreg_imm32_b32" => hardware_register(decoder)?,
        "s_round_mode" => set_field(MODE, Field { start: 0, bits: 4 }, Uniform::Constant(decoder.immediate().into())),
        "s_denorm_mode" => set_field(MODE, Field { start: 4, bits: 4 }, Uniform::Constant(decoder.immediate().into())),
        "s_set_gpr_idx_on" | "s_set_gpr_idx_idx" | "s_set_gpr_idx_mode" | "s_set_gpr_idx_off" => indexing(decoder)?,
        "buffer_wbl2" | "buffer_inv" | "buffer_invl2" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_gl0_inv"
        | "buffer_gl1_inv" | "global_inv" | "global_wbinv" => {
            on_wave(|wave| wave.waits.issue(Counter::Vector, &Registers::default()))
        }
        _ if name.starts_with("v_") && !matches!(name, "v_nop" | "v_pipeflush" | "v_clrexcp") => return Ok(None),
        _ if WITHOUT_EFFECT.split(' ').any(|known| known == name) => on_wave(|_| {}),
        _ if name.starts_with("s_wait") => wait(decoder)?,
        _ => return Ok(None),
    };
    // These take their constants from the encoding.
    decoder.rest();
    Ok(Some(action))
}

fn failing(cause: &'static str) -> Action {
    fallible(move |_, _| Err(violation!(LAUNCH_FAILED, "{cause}")))
}

fn relative_target(decoder: &Decoder<'_>) -> u64 {
    (decoder.site.address + 4).wrapping_add_signed(4 * i64::from(decoder.immediate().cast_signed()))
}

fn branch(decoder: &mut Decoder<'_>, is_taken: impl Fn(&Wave) -> bool + Send + Sync + 'static) -> Decoded<Action> {
    let target =
        decoder.site.addresses.binary_search(&relative_target(decoder)).map_err(|_| "it leads to no instruction")?;
    if decoder.name.contains("vcc") {
        decoder.note_scalars(VCC, decoder.mask_type(), Access::Read);
    }
    Ok(on_wave(move |wave| {
        if is_taken(wave) {
            wave.next = target;
        }
    }))
}

fn call(decoder: &mut Decoder<'_>) -> Decoded<Action> {
    let following = decoder.site.address + 4;
    let link = (decoder.name != "s_setpc_b64").then(|| decoder.scalar_target(ADDRESS)).transpose()?;
    let target = match decoder.name {
        "s_getpc_b64" => Uniform::Constant(following),
        "s_call_b64" => Uniform::Constant(relative_target(decoder)),
        _ => decoder.uniform(ADDRESS)?,
    };
    let addresses = decoder.site.addresses.clone();
    Ok(fallible(move |wave, _| {
        let target = target.get(wave);
        wave.next = addresses
            .binary_search(&target)
            .map_err(|_| violation!(LAUNCH_FAILED, "no instruction is at {target:#x}"))?;
        link.inspect(|&link| wave.set_scalar(link, true, following));
        Ok(())
    }))
}

fn barrier(decoder: &mut Decoder<'_>) -> Decoded<Action> {
    let is_the_blocks = match decoder.name {
        "s_barrier_signal" => matches!(decoder.uniform(WORD)?, Uniform::Constant(BLOCK_BARRIER)),
        "s_barrier_wait" => decoder.immediate() == BLOCK_BARRIER as u16,
        _ => true,
    };
    if !is_the_blocks {
        return Err("the emulator has only the block's own barrier".into());
    }
    let signals = decoder.name != "s_barrier_wait";
    let waits = decoder.name != "s_barrier_signal";
    Ok(fallible(move |wave, _| {
        wave.arrivals += u64::from(signals);
        wave.departures += u64::from(waits);
        match wave.arrivals.checked_sub(wave.departures) {
            None => {
                return Err(violation!(LAUNCH_FAILED, "deadlock: it waits for a barrier that it has not signalled"));
            }
            Some(2..) => return Err(violation!(LAUNCH_FAILED, "it signals the barrier again before it has waited")),
            Some(_) if waits => wave.stop(State::AtBarrier),
            Some(_) => {}
        }
        Ok(())
    }))
}

fn wait(decoder: &mut Decoder<'_>) -> Decoded<Action> {
    let immediate = usize::from(decoder.immediate());
    let lgkm = |left| vec![(Counter::Shared, left), (Counter::Scalar, left)];
    let words = decoder.rest();
    let is_null = words.first() == Some(&"null");
    let limits = match decoder.name {
        "s_waitcnt" => {
            let limit = |name| words.iter().find_map(|word| number(word.strip_prefix(name)?.strip_suffix(')')?));
            let vector = limit("vmcnt(").map(|left| (Counter::Vector, left as usize));
            limit("lgkmcnt(").into_iter().flat_map(|left| lgkm(left as usize)).chain(vector).collect()
        }
        "s_waitcnt_vmcnt" | "s_waitcnt_lgkmcnt" if !is_null => {
            return Err("the emulator takes no count from a register".into());
        }
        "s_waitcnt_vmcnt" | "s_wait_loadcnt" => vec![(Counter::Vector, immediate)],
        "s_waitcnt_lgkmcnt" => lgkm(immediate),
        "s_wait_dscnt" => vec![(Counter::Shared, immediate)],
        "s_wait_kmcnt" => vec![(Counter::Scalar, immediate)],
        "s_wait_loadcnt_dscnt" => vec![(Counter::Vector, immediate >> 8), (Counter::Shared, immediate & 0xFF)],
        "s_wait_storecnt_dscnt" => vec![(Counter::Shared, immediate & 0xFF)],
        "s_wait_idle" => return Ok(on_wave(|wave| wave.waits.wait_for_all())),
        _ => return Err(unknown()),
    };
    Ok(on_wave(move |wave| limits.iter().for_each(|&(counter, left)| wave.waits.wait(counter, left))))
}

/// A clock of 100 MHz.
fn ticks() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    (START.elapsed().as_nanos() / 10) as u64
}

/// The only message that a kernel sends in the normal way asks for the time.
fn message(decoder: &mut Decoder<'_>) -> Decoded<Action> {
    let count = if decoder.name == "s_sendmsg_rtn_b32" { 1 } else { 2 };
    let target = decoder.scalars(count, Access::Write)?;
    if decoder.rest().iter().any(|message| !message.contains("REALTIME")) {
        return Ok(failing("the emulator does not answer this message"));
    }
    Ok(on_wave(move |wave| {
        wave.set_scalar(target, count == 2, ticks());
        wave.waits.issue(Counter::Scalar, &Registers::scalars(target, count));
    }))
}

const MODE: u16 = 1;
const FLAT_SCRATCH_LOW: u16 = 20;
const FLAT_SCRATCH_HIGH: u16 = 21;
const CYCLES_LOW: u16 = 29;
const CYCLES_HIGH: u16 = 30;

#[derive(Clone, Copy)]
struct Field {
    start: u32,
    bits: u32,
}

impl Field {
    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.start
    }
}

fn hardware_register(decoder: &mut Decoder<'_>) -> Decoded<Action> {
    let immediate = decoder.immediate();
    let register = immediate & 0x3F;
    let field = Field { start: u32::from(immediate >> 6 & 0x1F), bits: u32::from(immediate >> 11) + 1 };
    if decoder.name != "s_getreg_b32" {
        decoder.operand()?;
        return match register {
            MODE | FLAT_SCRATCH_LOW | FLAT_SCRATCH_HIGH => Ok(set_field(register, field, decoder.uniform(WORD)?)),
            _ => Err("the emulator cannot set this hardware register".into()),
        };
    }
    let read: fn(&Wave) -> u32 = match register {
        MODE => |wave| wave.mode,
        CYCLES_LOW => |_| ticks() as u32,
        CYCLES_HIGH => |_| (ticks() >> 32) as u32,
        _ => return Err("the emulator does not have this hardware register".into()),
    };
    let target = decoder.scalar_target(WORD)?;
    Ok(on_wave(move |wave| wave.scalars[target] = (read(wave) & field.mask()) >> field.start))
}

fn set_field(register: u16, field: Field, value: Uniform) -> Action {
    fallible(move |wave, _| -> Result {
        let bits = (value.get(wave) as u32) << field.start & field.mask();
        let word = if register == MODE {
            &mut wave.mode
        } else {
            &mut wave.scalars[FLAT_SCRATCH + usize::from(register - FLAT_SCRATCH_LOW)]
        };
        *word = *word & !field.mask() | bits;
        if wave.mode & 0xF == 0 {
            Ok(())
        } else {
            Err(violation!(NOT_SUPPORTED, "the emulator rounds only to nearest"))
        }
    })
}

/// M0 holds the index in its low byte, and from bit 12 on which operands it applies to.
fn indexing(decoder: &mut Decoder<'_>) -> Decoded<Action> {
    let (index, operands) = match decoder.name {
        "s_set_gpr_idx_on" => (Some(decoder.uniform(WORD)?), Some(decoder.site.encoding >> 8 & 0xF)),
        "s_set_gpr_idx_idx" => (Some(decoder.uniform(WORD)?), None),
        "s_set_gpr_idx_mode" => (None, Some(decoder.site.encoding & 0xF)),
        _ => return Ok(on_wave(|wave| wave.is_indexing = false)),
    };
    Ok(on_wave(move |wave| {
        if let Some(index) = index {
            wave.scalars[M0] = wave.scalars[M0] & !0xFF | index.get(wave) as u32 & 0xFF;
        }
        if let Some(operands) = operands {
            wave.scalars[M0] = wave.scalars[M0] & !0xF000 | operands << 12;
        }
        wave.is_indexing |= index.is_some() && operands.is_some();
    }))
}
