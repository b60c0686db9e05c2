//! What `aie-expand-load-pdi` writes: each reset mode, and cores' programs.

use super::stream::{Event, events, translate};
use crate::support::{choir, choir_in};
use std::collections::BTreeSet;
use std::path::Path;

/// An ELF file for AIE2P with these segments: each an address, its bytes, and its size in memory.
fn elf(segments: &[(u32, &[u8], u32)]) -> Vec<u8> {
    let header = [0x464C_457F, 0x01_0101, 0, 0, 264 << 16 | 2, 1, 0, 52, 0, 3, 32 << 16 | 52, segments.len() as u32, 0];
    let (mut words, mut data) = (header.to_vec(), Vec::new());
    for &(address, bytes, size) in segments {
        let offset = (52 + 32 * segments.len() + data.len()) as u32;
        words.extend([1, offset, address, address, bytes.len() as u32, size, 7, 4]);
        data.extend(bytes);
    }
    words.into_iter().flat_map(u32::to_le_bytes).chain(data).collect()
}

/// A core, a switch, a lock and a DMA program on a tile of column 0. Each `variant` differs in all four.
fn tile(row: u32, variant: u32) -> String {
    let init = variant + 1;
    format!(
        "%t{row} = aie.tile(0, {row})
         %l{row} = aie.lock(%t{row}, 3) {{init = {init} : i32}}
         %b{row} = aie.buffer(%t{row}) {{address = 1024 : i32}} : memref<8xi32>
         aie.core(%t{row}) {{ aie.end }} {{elf_file = \"{variant}.elf\"}}
         aie.switchbox(%t{row}) {{ aie.connect<South : 0, DMA : {variant}> }}
         aie.mem(%t{row}) {{
           aie.dma(S2MM, {variant}) [{{ aie.dma_bd(%b{row} : memref<8xi32>) {{bd_id = 0 : i32}} }}]
           aie.end
         }}\n"
    )
}

fn loads(devices: &[String]) -> String {
    let (mut text, mut body) = (String::new(), String::new());
    for (index, device) in devices.iter().enumerate() {
        text += &format!("aie.device(npu2_1col) @d{index} {{\n{device}}}\n");
        body += &format!("aiex.npu.load_pdi {{device_ref = @d{index}}}\n");
    }
    format!("{text}aie.device(npu2_1col) {{ aie.runtime_sequence() {{\n{body}}} }}")
}

fn expand(folder: &Path, design: &str, options: &str) -> Vec<Event> {
    let arguments: Vec<_> = ["opt", "--aie-expand-load-pdi"].into_iter().chain(options.split_whitespace()).collect();
    events(&translate(&choir_in(folder, &arguments, design.as_bytes()).ok()))
}

#[test]
fn each_mode_resets_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    (0..2).for_each(|variant| {
        std::fs::write(folder.path().join(format!("{variant}.elf")), elf(&[(0, &[variant; 4], 4)])).unwrap()
    });
    // Row 2 stays the same, row 3 changes, row 4 is given up, and row 5 is never used.
    let design = loads(&[tile(2, 0) + &tile(3, 0) + &tile(4, 0), tile(2, 0) + &tile(3, 1)]);
    let plain = expand(folder.path(), &design, "");
    let second_load = plain.iter().rposition(|event| matches!(event, Event::Other(_))).unwrap() + 1;
    let resets = |what: &str, tiles: &str, mode: &str| {
        let all = expand(folder.path(), &design, &format!("--reset-{what}-tiles={tiles} --reset-{what}-mode={mode}"));
        let (before, rest) = all.split_at(second_load);
        let (resets, after) = rest.split_at(all.len() - plain.len());
        assert_eq!([before, after].concat(), plain, "resets belong between the second load and its configuration");
        let write = |event: &Event| match *event {
            Event::Write { address, mask, value } => (address >> 20, address & 0xF_FFFF, mask, value),
            Event::Other(_) => panic!("a reset is a write"),
        };
        resets.iter().map(write).collect::<Vec<_>>()
    };
    let channels = |value| (0..4).map(move |channel| (0x1_DE00 + 8 * channel, 2, value));
    // The switch of a one-column device has no eastern or western ports, and at the top no northern ones.
    let ports = |outputs: &[u32], inputs: &[u32]| {
        let offsets = outputs.iter().map(|port| 4 * port).chain(inputs.iter().map(|port| 0x100 + 4 * port));
        offsets.map(|offset| (0x3_F000 + offset, !0, 0)).collect::<Vec<_>>()
    };
    let outputs: Vec<_> = (0..9).chain(13..19).collect();
    let one_tile: [(&str, Vec<_>); 4] = [
        ("cores", vec![(0x3_2000, 2, 2)]),
        ("dmas", channels(2).chain(channels(0)).collect()),
        ("locks", (0..16).map(|id| (0x1_F000 + 16 * id, !0, 0)).collect()),
        ("switches", ports(&outputs, &(0..11).chain(15..19).chain(23..25).collect::<Vec<_>>())),
    ];
    let on = |rows: &[u32], writes: &[(u32, u32, u32)]| {
        rows.iter().flat_map(|row| writes.iter().map(|write| (*row, write.0, write.1, write.2))).collect::<Vec<_>>()
    };
    let rows = |writes: Vec<(u32, u32, u32, u32)>| writes.iter().map(|write| write.0).collect::<BTreeSet<_>>();
    for (what, writes) in &one_tile {
        assert_eq!(resets(what, "core", "ifused"), on(&[2, 3], writes), "{what}");
        assert_eq!(resets(what, "core", "ifchanged"), on(&[3, 4], writes), "{what}");
        assert_eq!(rows(resets(what, "core", "always")), [2, 3, 4, 5].into(), "{what}");
    }
    assert_eq!(resets("dmas", "core", "never"), []);
    assert_eq!(rows(resets("switches", "shim,mem", "always")), [0, 1].into());
    assert_eq!(resets("locks", "mem", "always").len(), 64);
    assert_eq!(resets("locks", "core", "ifusedfinegrained"), on(&[2, 3], &[(0x1_F030, !0, 0)]));
    assert_eq!(resets("locks", "core", "ifchangedfinegrained"), on(&[3], &[(0x1_F030, !0, 0)]));
    assert_eq!(resets("switches", "core", "ifchangedfinegrained"), on(&[3, 4], &ports(&[1], &[5])));
    // All that South 0 could drive: not the other southern outputs, and not the DMA that the new design uses.
    let fed = |used| {
        ports(&outputs.iter().copied().filter(|port| !(6..9).contains(port) && *port != used).collect::<Vec<_>>(), &[])
    };
    assert_eq!(resets("switches", "core", "ifusedfinegrained"), [on(&[2], &fed(1)), on(&[3], &fed(2))].concat());
}

#[test]
fn a_reset_switch_keeps_no_packet_rule_of_the_design_before() {
    let switch = |rules: &str| {
        format!(
            "%t = aie.tile(0, 2)
             aie.switchbox(%t) {{
               %a = aie.amsel<0>(0)  %b = aie.amsel<1>(0)
               aie.masterset(DMA : 0, %a)  aie.masterset(DMA : 1, %b)
               aie.packet_rules(South : 0) {{ {rules} }}
             }}"
        )
    };
    let design = loads(&[switch("aie.rule(31, 1, %a) aie.rule(31, 2, %b)"), switch("aie.rule(31, 3, %a)")]);
    for mode in ["always", "ifused", "ifchanged", "ifchangedfinegrained"] {
        let options = format!("--reset-switches-tiles=core --reset-switches-mode={mode}");
        let all = expand(Path::new("."), &design, &options);
        let last = |register| {
            all.iter().rev().find_map(|event| match *event {
                Event::Write { address, value, .. } => (address == register).then_some(value),
                Event::Other(_) => None,
            })
        };
        assert_eq!([0x23_F250, 0x23_F254].map(last), [Some(0x031F_0100), Some(0)], "{mode}");
    }
}

#[test]
fn wrong_reset_options_are_refused() {
    for (options, parts) in [
        ("reset-dmas-tiles=core,cores", ["`reset-dmas-tiles` cannot be `cores`", "core, mem, shim"]),
        ("reset-cores-tiles=mem", ["`reset-cores-tiles` cannot be `mem`", "it takes core"]),
        ("reset-dmas-mode=ifusedfinegrained", ["cannot be `ifusedfinegrained`", "never, always, ifused, ifchanged"]),
        ("reset-locks-mode=always", ["would reset no tile", "set `reset-locks-tiles`"]),
        ("reset-lock-mode=always", ["no option `reset-lock-mode`", "reset-locks-mode"]),
    ] {
        choir(&format!("opt --aie-expand-load-pdi={options}"), "").fails(&parts);
    }
}

#[test]
fn a_program_goes_to_its_core_and_its_data_to_the_tile_that_owns_it() {
    let folder = tempfile::tempdir().unwrap();
    let design = loads(&["%t = aie.tile(0, 3)  aie.core(%t) { aie.end } {elf_file = \"core.elf\"}".into()]);
    let save = |bytes: &[u8]| std::fs::write(folder.path().join("core.elf"), bytes).unwrap();
    save(&elf(&[(16, &[1, 2, 3, 4, 5, 6], 6), (0x7_0400, &[7, 0, 0, 0], 8), (0x4_0002, &[8, 9], 2)]));
    let write = |address, mask, value| Event::Write { address, mask, value };
    let all = expand(folder.path(), &design, "");
    assert_eq!(all[1], write(0x33_2000, 1, 0));
    let loaded = [
        (0x32_0010, !0, 0x0403_0201),
        (0x32_0014, !0, 0x0605),
        (0x30_0400, !0, 7),
        (0x30_0404, !0, 0),
        (0x20_0000, 0xFFFF_0000, 0x0908_0000),
    ];
    assert_eq!(all[6..11], loaded.map(|(address, mask, value)| write(address, mask, value)));
    assert_eq!(all.last(), Some(&write(0x33_2000, 1, 1)));

    for (bytes, why) in [
        (elf(&[(16380, &[0; 8], 8)]), "its code ends at byte 16388, and a core holds 16384"),
        (elf(&[(0x5_0000, &[], 4)]), "tile (0, 3) has no neighbour"),
        (elf(&[(0x7_0000, &[], u32::MAX)]), "beyond the core's memories"),
        (elf(&[(0, &[0; 8], 8)])[..88].to_vec(), "cut short"),
        (b"int main() {}".to_vec(), "no 32-bit ELF file"),
    ] {
        save(&bytes);
        choir_in(folder.path(), &["opt", "--aie-expand-load-pdi"], design.as_bytes()).fails(&["core.elf", why]);
    }
}
