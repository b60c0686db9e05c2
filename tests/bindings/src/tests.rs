use crate::compare::{Findings, compare};
use crate::header::{self, Header};
use crate::ours::{self, Driver, Kind, Sources};

fn header_of(driver: Driver, sources: &Sources) -> Option<Header> {
    let header = header::read(driver, &ours::read(sources).claims);
    if header.is_none() {
        choir_skip::skip("this needs the headers that `./x tools` fetches");
    }
    header
}

/// The sources with one slip in them.
fn spoil(sources: &Sources, right: &str, wrong: &str) -> Sources {
    let mut sources = sources.clone();
    let text = sources.values_mut().find(|text| text.contains(right)).unwrap_or_else(|| panic!("`{right}` is gone"));
    *text = text.replacen(right, wrong, 1);
    sources
}

/// Our declarations agree with the header, and each slip of `slips` would be caught: the right text, the wrong one and
/// the complaint.
fn check(driver: Driver, least_claims: usize, slips: &[[&str; 3]]) {
    let sources = ours::sources();
    let Some(header) = header_of(driver, &sources) else { return };
    let differences = |sources| compare(driver, &ours::read(sources), &header).differences.join("\n");
    let found = differences(&sources);
    assert!(found.is_empty(), "{found}");

    let claims = ours::read(&sources).claims;
    let count =
        |is_counted: fn(&Kind) -> bool| claims.iter().filter(|it| it.driver == driver && is_counted(&it.kind)).count();
    let functions = count(|kind| matches!(kind, Kind::Function { .. }));
    let constants = count(|kind| matches!(kind, Kind::Constant(_)));
    let structs = compare(driver, &ours::read(&sources), &header).structs.len();
    println!("{driver:?}: {functions} functions, {constants} constants and {structs} structs agree");
    assert!(count(|_| true) >= least_claims, "some declarations were not found");

    for [right, wrong, complaint] in slips {
        let found = compare(driver, &ours::read(&spoil(&sources, right, wrong)), &header).differences.join("\n");
        assert!(found.contains(complaint), "with `{wrong}`, it said only: {found}");
    }
}

#[test]
fn cuda() {
    let slips = [
        [
            "\"hipMalloc\" (*mut u64, usize)",
            "\"\" (*mut u64, u32)",
            "parameter 2: the type is u32, and the header's is u64",
        ],
        ["\"hipMalloc\" (*mut u64,", "\"\" (*mut u32,", "parameter 1: behind the pointer, the type is u32"],
        ["\"hipMalloc\" (*mut u64,", "\"\" (*const u64,", "the driver may write there"],
        ["\"hipInit\" (c_uint)", "\"\" ()", "count of parameters is 0, and the header's is 1"],
        ["\"cuStreamDestroy_v2\"", "\"cuStreamDestroy\"", "the header's is cuStreamDestroy_v2"],
        ["\"cuInit\"", "\"cuStart\"", "no such function"],
        ["*const AccessGrant", "*const c_void", "the type is void, and the header's is CUmemAccessDesc_st"],
        ["(10, 87)", "(11, 87)", "`CU_DEVICE_ATTRIBUTE_WARP_SIZE`: its value is 11, and the header's is 10"],
        ["[0, 1, 2, 4]", "[0, 1, 2, 3]", "`CU_TENSOR_MAP_DATA_TYPE_UINT64`: its value is 3"],
        ["    Bytes64,", "    Bytes64 = 4,", "`CU_TENSOR_MAP_SWIZZLE_64B`: its value is 4"],
        [
            "pitch: usize,\n    height: usize,",
            "height: usize, pitch: usize,",
            "offset of `src.height` is 72, and the header's is 80",
        ],
        ["align(128))]\npub struct Encoded", "align(64))] pub struct Encoded", "the alignment is 64"],
    ];
    check(Driver::Cuda, 110, &slips);
}

#[test]
fn hip() {
    let slips = [
        ["(c_int) -> *const c_char", "(c_int)", "the result: the type is i32, and the header's is a *const"],
        ["(*mut f32, Handle, Handle)", "(*mut f64, Handle, Handle)", "the type is f64, and the header's is f32"],
        ["(10, 87)", "(10, 86)", "`hipDeviceAttributeWarpSize`: its value is 86, and the header's is 87"],
        ["[u64; 145]", "[u64; 144]", "the offset of `gcn_arch_name` is 1152, and the header's is 1160"],
        ["_after: [u64; 7]", "_after: [u64; 6]", "the size is 1464, and the header's is 1472"],
    ];
    check(Driver::Hip, 90, &slips);
}

#[test]
fn linux() {
    let slips = [
        ["nsec: i64,", "nsec: u64,", "`timeout_nsec`: the type is u64, and the header's is i64"],
        ["0xC038_6446", "0xC038_6445", "`DRM_IOCTL_AMDXDNA_EXEC_CMD`: its value"],
        ["AMDXDNA_BO_CMD: u32 = 4", "AMDXDNA_BO_CMD: u32 = 5", "its value is 5, and the header's is 4"],
        ["max_opc: u32, num_tiles: u32", "num_tiles: u32, max_opc: u32", "the offset of `num_tiles` is 32"],
        ["cols: u16", "columns: u16", "`columns` is no field of `amdxdna_drm_query_aie_metadata`"],
    ];
    check(Driver::Linux, 30, &slips);
}

#[test]
fn no_struct_is_left_out() {
    let sources =
        spoil(&ours::sources(), "macro_rules! functions", "#[repr(C)] struct Stray(u8); macro_rules! functions");
    let mut ours = ours::read(&sources);
    for driver in [Driver::Cuda, Driver::Hip, Driver::Linux] {
        let Some(header) = header_of(driver, &sources) else { return };
        let Findings { structs, .. } = compare(driver, &ours, &header);
        ours.structs.retain(|name| !structs.contains(name));
    }
    assert_eq!(ours.structs, ["Stray"], "no function's type leads to these");
}

#[test]
fn each_declaration_says_what_it_stands_for() {
    let sources = ours::sources();
    assert_eq!(ours::read(&sources).faults, [""; 0]);
    for [right, wrong, complaint] in [
        ["const LONGEST_ROW", "const FLAG: u32 = 8; const LONGEST_ROW", "`FLAG`: put it with"],
        ["\"CUDA_ERROR_NOT_READY\" | \"hipErrorNotReady\"", "\"\" | \"\"", "no name in either header"],
        ["[700, 710,", "[700, 702, 710,", "each number needs one name"],
        ["#[doc(alias = \"cuTensorMapEncodeTiled\")]", "", "name its function"],
        ["    Bytes128,", "    Bytes128, Bytes256,", "`Bytes256`: it needs"],
    ] {
        let faults = ours::read(&spoil(&sources, right, wrong)).faults.join("\n");
        assert!(faults.contains(complaint), "with `{wrong}`, it said only: {faults}");
    }
}
