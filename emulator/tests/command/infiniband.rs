//! InfiniBand in configs and in captures.

use std::fs;

use crate::decode::pcap;
use crate::support::{CONFIG, Folder};

const NIC: &str = "[[nic]]\nname = 'a'\nlink_layer = 'infiniband'\n";
const ERF: u32 = 197;
const ACKNOWLEDGEMENT: &str = "0000000000000000 1504002e0000001e \
    0002000200070004 1140ffff006c004a00bd15cc 1f000002 59e8ec06 39bb";

#[test]
fn what_cannot_go_with_infiniband_is_refused_by_name() {
    for (rest, cause) in [
        ("[[nic]]\nname = 'b'", ":5: `b` is Ethernet, and cannot be cabled to `a`"),
        ("[[port]]\nname = 'p'\nkind = 'stream'", ":5: `p` is Ethernet"),
        ("subfunctions = 1", "no eswitch"),
        ("link.pfc = true", "leave out `pfc`"),
        ("count = 255", "254 ports on one switch"),
    ] {
        Folder::with_config(format!("{NIC}{rest}")).fails(&["check", CONFIG], &[cause]);
    }
}

#[test]
fn an_erf_record_is_decoded_and_stays_off_ethernet() {
    let folder = Folder::with_config("[[nic]]\nname = 'a'");
    let record = hex::decode(ACKNOWLEDGEMENT.replace(' ', "")).unwrap();
    fs::write(folder.path("file"), pcap(ERF, 65535, &[record])).unwrap();
    let decoded = folder.succeeds(&["decode", "file"]);
    for field in ["lrh.dlid=2 ", "lrh.slid=4 ", "aeth.msn=2"] {
        assert!(decoded.contains(field), "{decoded}");
    }
    let _server = folder.serve(&[CONFIG]);
    folder.fails(&["ctl", "inject", "a", "file"], &["the capture is of InfiniBand"]);
}
