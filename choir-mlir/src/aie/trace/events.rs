//! The events of AIE2 and AIE2P, by the names and numbers of AMD's driver.

use super::Unit;

/// The number of the first of some events that follow one another, and their names. As in a shell, `{a,b}` and `{0..3}`
/// stand for each in turn.
type Run = (u32, &'static str);

const FIRST: Run = (0, "NONE TRUE GROUP_0 TIMER_SYNC TIMER_VALUE_REACHED");
const PORTS: &str = "GROUP_STREAM_SWITCH PORT_{IDLE,RUNNING,STALLED,TLAST}_0 PORT_{IDLE,RUNNING,STALLED,TLAST}_1 \
    PORT_{IDLE,RUNNING,STALLED,TLAST}_2 PORT_{IDLE,RUNNING,STALLED,TLAST}_3 PORT_{IDLE,RUNNING,STALLED,TLAST}_4 \
    PORT_{IDLE,RUNNING,STALLED,TLAST}_5 PORT_{IDLE,RUNNING,STALLED,TLAST}_6 PORT_{IDLE,RUNNING,STALLED,TLAST}_7";
const DERIVED: &str = "COMBO_EVENT_{0..3} EDGE_DETECTION_EVENT_{0,1}";
const BROADCASTS: &str = "GROUP_BROADCAST BROADCAST_{0..15} GROUP_USER_EVENT USER_EVENT_{0,1}";
const DMA: &str = "GROUP_DMA_ACTIVITY DMA_{S2MM,MM2S}_{0,1}_START_TASK DMA_{S2MM,MM2S}_{0,1}_FINISHED_BD \
    DMA_{S2MM,MM2S}_{0,1}_FINISHED_TASK DMA_{S2MM,MM2S}_{0,1}_STALLED_LOCK DMA_S2MM_{0,1}_STREAM_STARVATION \
    DMA_MM2S_{0,1}_STREAM_BACKPRESSURE DMA_S2MM_{0,1}_MEMORY_BACKPRESSURE DMA_MM2S_{0,1}_MEMORY_STARVATION GROUP_LOCK";
const SELECTED_LOCKS: &str = "LOCK_SEL{0..7}_{ACQ_EQ,ACQ_GE,REL,EQUAL_TO_VALUE}";
const MEMORY_ERRORS: &str = "GROUP_ERRORS DM_ECC_ERROR_{SCRUB_CORRECTED,SCRUB_2BIT,1BIT,2BIT}";
const LOCKS: &str = "LOCK_{0..5}_{ACQ_EQ,ACQ_GE,REL,EQUAL_TO_VALUE}";

const CORE: &[Run] = &[
    FIRST,
    (5, "PERF_CNT_{0..3}"),
    (9, DERIVED),
    (15, "GROUP_PC_EVENT PC_{0..3} PC_RANGE_{0_1,2_3} GROUP_STALL {MEMORY,STREAM,CASCADE,LOCK}_STALL"),
    (27, "DEBUG_HALTED ACTIVE DISABLED ECC_{ERROR,SCRUBBING}_STALL GROUP_PROGRAM_FLOW"),
    (33, "INSTR_{EVENT_0,EVENT_1,CALL,RETURN,VECTOR,LOAD,STORE} INSTR_{STREAM,CASCADE}_{GET,PUT}"),
    (44, "INSTR_LOCK_{ACQUIRE,RELEASE}_REQ GROUP_ERRORS_{0,1} {SRS,UPS}_OVERFLOW FP_HUGE INT_FP_0 FP_INVALID FP_INF"),
    (55, "PM_REG_ACCESS_FAILURE {STREAM_PKT_PARITY,CONTROL_PKT,AXI_MM_SLAVE,INSTR_DECOMPRSN}_ERROR"),
    (60, "DM_ADDRESS_OUT_OF_RANGE PM_ECC_ERROR_{SCRUB_CORRECTED,SCRUB_2BIT,1BIT,2BIT} PM_ADDRESS_OUT_OF_RANGE"),
    (66, "{DM,LOCK}_ACCESS_TO_UNAVAILABLE INSTR_{WARNING,ERROR} DECOMPRESSION_UNDERFLOW"),
    // AIE2P's name for the last of those.
    (70, "SPARSITY_OVERFLOW {STREAM_SWITCH_PORT_PARITY,PROCESSOR_BUS}_ERROR"),
    (73, PORTS),
    (106, BROADCASTS),
    (126, "USER_EVENT_{2,3}"),
];

const CORE_MEMORY: &[Run] = &[
    FIRST,
    (5, "PERF_CNT_{0,1}"),
    (7, DERIVED),
    (15, "GROUP_WATCHPOINT WATCHPOINT_{0,1}"),
    (18, DMA),
    (44, SELECTED_LOCKS),
    (76, "GROUP_MEMORY_CONFLICT CONFLICT_DM_BANK_{0..7}"),
    (86, MEMORY_ERRORS),
    (91, "DM_PARITY_ERROR_BANK_{2..7} DMA_{S2MM,MM2S}_{0,1}_ERROR LOCK_ERROR DMA_TASK_TOKEN_STALL"),
    (106, BROADCASTS),
    (126, "USER_EVENT_{2,3}"),
];

const SHIM: &[Run] = &[
    FIRST,
    (5, "PERF_CNT_{0,1}"),
    (7, DERIVED),
    (13, DMA),
    (39, LOCKS),
    (63, "GROUP_ERRORS {AXI_MM_SLAVE,CONTROL_PKT,STREAM_SWITCH_PARITY}_ERROR AXI_MM_{DECODE,SLAVE}_NSU_ERROR"),
    (69, "AXI_MM_{UNSUPPORTED_TRAFFIC,UNSECURE_ACCESS_IN_SECURE_MODE,BYTE_STROBE_ERROR}"),
    (72, "{DMA_S2MM,DMA_MM2S,LOCK}_ERROR DMA_TASK_TOKEN_STALL"),
    (76, PORTS),
    (109, "GROUP_BROADCAST_A BROADCAST_A_{0..15} USER_EVENT_{0,1}"),
];

const MEMORY_TILE: &[Run] = &[
    FIRST,
    (5, "PERF_CNT{0..3}_EVENT"),
    (9, DERIVED),
    (15, "GROUP_WATCHPOINT WATCHPOINT_{0..3}"),
    (20, DMA),
    (46, SELECTED_LOCKS),
    (78, PORTS),
    (111, "GROUP_MEMORY_CONFLICT CONFLICT_DM_BANK_{0..15}"),
    (128, MEMORY_ERRORS),
    (133, "{DMA_S2MM,DMA_MM2S,STREAM_SWITCH_PARITY,STREAM_PKT,CONTROL_PKT,AXI_MM_SLAVE,LOCK}_ERROR"),
    (140, "DMA_TASK_TOKEN_STALL"),
    (141, BROADCASTS),
];

pub fn number(unit: Unit, name: &str) -> Option<u32> {
    let runs = match unit {
        Unit::Core => CORE,
        Unit::CoreMemory => CORE_MEMORY,
        Unit::Shim => SHIM,
        Unit::MemoryTile => MEMORY_TILE,
    };
    let mut all = runs.iter().flat_map(|(first, names)| (*first..).zip(names.split_whitespace().flat_map(expand)));
    all.find(|(_, known)| spelled(unit, known) == name).map(|(number, _)| number)
}

/// The units spell some of their common events in ways of their own.
fn spelled(unit: Unit, name: &str) -> String {
    match unit {
        // A register selects two of its six channels.
        Unit::MemoryTile if name.starts_with("DMA_") => name.replace("_0_", "_SEL0_").replace("_1_", "_SEL1_"),
        Unit::CoreMemory if name.ends_with("_REL") => name.replace("SEL", ""),
        _ => name.into(),
    }
}

fn expand(pattern: &str) -> Vec<String> {
    let parts = pattern.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
    let Some((head, (choices, tail))) = parts else { return vec![pattern.into()] };
    let range =
        choices.split_once("..").and_then(|(first, last)| Some(first.parse::<u32>().ok()?..=last.parse().ok()?));
    let choices: Vec<String> = match range {
        Some(range) => range.map(|number| number.to_string()).collect(),
        None => choices.split(',').map(Into::into).collect(),
    };
    choices.iter().flat_map(|choice| expand(&format!("{head}{choice}{tail}"))).collect()
}
