//! Holds every field and number against the headers of the guest kernels' efa drivers.

use std::collections::HashSet;
use std::path::Path;

use header_probe::{LITTLE_ENDIAN, Probe, definitions, driver_sources, judge};

const HEADERS: [&str; 5] = ["common", "regs", "admin", "admin_cmds", "io"];

fn declarations(kernel: &Path) -> String {
    let folder = kernel.join("drivers/infiniband/hw/efa");
    let headers = HEADERS.map(|name| definitions(&folder.join(format!("efa_{name}_defs.h"))));
    let headers = headers.concat();
    // Where a command can have either of two headers, its structure starts after that.
    let bits = if headers.contains("efa_admin_aq_common_desc_v2") { 32 } else { 0 };
    [LITTLE_ENDIAN, include_str!("probe.h"), &format!("#define HEADER {bits}\n"), &headers].concat()
}

#[test]
#[ignore = "long: it needs the kernels' sources"]
fn every_field_lies_where_a_guest_kernel_declares_it() {
    let probe = Probe::new(include_str!("places.txt"), "MEMBER(efa_admin_$layout, $field)");
    probe.assert_fields(efa_layout::all(), driver_sources(), declarations);
}

#[test]
#[ignore = "long: it needs the kernels' sources"]
fn every_number_is_a_guest_kernels() {
    let claim = |&(name, value): &(&str, u64)| (name.to_owned(), format!("{name} == {value}"));
    let claims = Vec::from_iter(efa_layout::NUMBERS.iter().map(claim));
    let mut unconfirmed: HashSet<_> = claims.iter().map(|(name, _)| name).collect();
    for kernel in driver_sources() {
        let verdicts = judge(&declarations(&kernel), &claims);
        assert!(verdicts.fail.is_empty(), "{:?} differ from {}", verdicts.fail, kernel.display());
        unconfirmed.retain(|name| !verdicts.hold.contains(name));
    }
    assert!(unconfirmed.is_empty(), "nothing confirms {unconfirmed:?}");
}
