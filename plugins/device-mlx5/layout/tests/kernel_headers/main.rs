//! Holds every field against the guest kernels' headers.

use std::path::Path;

use header_probe::{Probe, Verdicts, judge, kernel_headers, type_definitions};
use wasmnic_spec::Span;

const HEADERS: [&str; 5] = ["mlx5_ifc.h", "device.h", "qp.h", "cq.h", "driver.h"];

fn declarations(kernel: &Path) -> String {
    let folder = kernel.join("include/linux/mlx5");
    let types = HEADERS.map(|name| type_definitions(&folder.join(name)));
    include_str!("probe.h").to_owned() + &types.concat()
}

#[test]
fn every_field_lies_where_a_guest_kernel_declares_it() {
    let probe = Probe::new(include_str!("places.txt"), "IFC($layout, $field)");
    probe.assert_fields(mlx5_layout::all(), kernel_headers(), declarations);
}

/// The names of a structure's members, those of its unions included.
fn members(definitions: &str, layout: &str) -> Vec<String> {
    let Some((_, body)) = definitions.split_once(&format!("struct mlx5_{layout} {{")) else {
        return Vec::new();
    };
    let lines = body.lines().take_while(|line| !line.starts_with('}'));
    let declarators = lines.filter_map(|line| line.split_once(';')?.0.split_whitespace().last());
    let names = declarators.map(|declarator| declarator.split('[').next().unwrap().to_owned());
    names.filter(|name| !name.starts_with("rsvd") && !name.starts_with("reserved")).collect()
}

/// A work entry's undeclared bits are not refused, so they must be reserved ones.
#[test]
fn each_member_of_a_work_entry_has_a_declared_field() {
    let is_segment = |name: &str| name.starts_with("wqe_") || ["av", "klm"].contains(&name);
    for kernel in kernel_headers() {
        let (declarations, mut claims) = (declarations(&kernel), Vec::new());
        for layout in mlx5_layout::all().filter(|layout| is_segment(layout.name)) {
            for member in members(&declarations, layout.name) {
                let name = layout.name;
                let overlaps = layout.fields.iter().map(|Span { offset, width, .. }| {
                    format!("OVERLAPS({offset}, {width}, MEMBER({name}, {member}))")
                });
                claims.push((format!("{name}.{member}"), Vec::from_iter(overlaps).join(" || ")));
            }
        }
        let Verdicts { hold, fail } = judge(&declarations, &claims);
        assert!(hold.contains(&"wqe_eth_seg.mss".into()), "{hold:?}");
        assert!(fail.is_empty(), "no field covers {fail:?}");
    }
}
