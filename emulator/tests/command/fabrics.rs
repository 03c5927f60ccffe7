//! Several switches, and workloads across them, in virtual time.

use std::fs;

use crate::simulate::Results;
use crate::support::{CONFIG, Folder};

const FAT_TREE: &str = include_str!("../../../configs/fat-tree.toml");
const TWO_NICS: &str = "nic = [{ name = 'a' }, { name = 'b' }]\n";

/// 16 hosts.
fn small_tree(flows: u32) -> String {
    FAT_TREE
        .replace("k = 8", "k = 4")
        .replace("= 128", "= 16")
        .replace("10_000\n", &format!("{flows}\n"))
}

fn bytes_out(results: &Results, port: &str) -> f64 {
    *results.series("ports.csv", port, "bytes_out", 0.0).last().unwrap()
}

#[test]
fn a_flow_that_is_alone_has_no_slowdown() {
    for operation in ["write", "read"] {
        for bytes in [1, 5000, 1_000_000] {
            let results = Results::of(&format!(
                "fabric = {{ kind = 'fat-tree', k = 4, link.rate_gbps = 25 }}
                nic = [{{ name = 'h', count = 16 }}]
                flow = [{{ from = 'h0', to = 'h15', bytes = {bytes}, operation = '{operation}' }}]"
            ));
            let slowdown = results.numbers("flows.csv", "slowdown")[0];
            assert!((0.995..1.02).contains(&slowdown), "{operation} of {bytes}: {slowdown}");
            assert!(results.numbers("flows.csv", "completion_time_us")[0] > 12.0);
            assert!(bytes_out(&results, "h15") > f64::from(bytes));
        }
    }
}

#[test]
fn flows_spread_over_equal_ways_and_keep_off_longer_ones() {
    let flows = "{ from = 'a', to = 'b', bytes = 40_000 },".repeat(200);
    let results = Results::of(&format!(
        "nic = [{{ name = 'a', switch = 'x' }}, {{ name = 'b', switch = 'y' }}]
        switch = [{{ name = 'x' }}, {{ name = 'y' }}, {{ name = 'z' }}]
        cable = [{{ between = ['x', 'y'] }}, {{ between = ['y', 'x'] }},
            {{ between = ['x', 'z'] }}, {{ between = ['z', 'y'] }}]
        flow = [{flows}]"
    ));
    let [first, second, detour] = ["x-y", "x-y.2", "x-z"].map(|port| bytes_out(&results, port));
    assert!(first.min(second) > 3e6 && detour == 0.0, "{first} {second} {detour}");
}

#[test]
fn a_random_workload_offers_its_load_with_its_sizes_and_reads() {
    let results = Results::of(&format!(
        "{TWO_NICS}[workload]\nflows = 4000\nload = 0.2\nsizes = [[100, 0.5], [1900, 1]]\nreads = 0.25"
    ));
    let bytes = results.numbers("flows.csv", "bytes");
    let micros = *results.numbers("flows.csv", "start_us").last().unwrap();
    let share = |count: usize| count as f64 / 4000.0;
    let load = bytes.iter().sum::<f64>() * 8.0 / (micros * 1e3) / 200.0;
    let shortest = share(bytes.iter().filter(|&&it| it == 100.0).count());
    let reads = share(results.flows("operation").iter().filter(|it| *it == "read").count());
    for (got, wanted) in [(load, 0.2), (shortest, 0.5), (reads, 0.25)] {
        assert!((got / wanted - 1.0).abs() < 0.1, "{got} for {wanted}");
    }
    assert_eq!(results.numbers("slowdown.csv", "flows"), [4000.0, 4000.0]);
}

fn with_flows_file(text: &str) -> Folder {
    let folder = Folder::with_config(format!("{TWO_NICS}workload.file = 'given.csv'"));
    fs::write(folder.path("given.csv"), text).unwrap();
    folder
}

#[test]
fn flows_come_from_a_file_as_a_spreadsheet_saves_it() {
    let text = "\u{feff}To, FROM,bytes,start_us,operation,,\r\nb,a,1e2,,,,\r\n\r\n \r\n,,,,\r\n\"a\",b, 200.0,1.5,read,,\r\n";
    let results = Results::within(with_flows_file(text));
    let columns = ["from", "completed_bytes", "start_us", "operation"].map(|it| results.flows(it));
    assert_eq!(columns, [["a", "b"], ["100", "200"], ["0.000", "1.500"], ["write", "read"]]);
}

#[test]
fn a_wrong_row_is_named_by_its_line() {
    for (row, cause) in [
        ("a,c,1", "given.csv:4: there is no NIC `c`"),
        ("a,b,many", "given.csv:4: `bytes`: \"many\" is not a whole number"),
        ("a,b,1.5", "given.csv:4: `bytes`: \"1.5\" is not a whole number"),
        ("a,b,-1", "given.csv:4: `bytes`: \"-1\" is not a whole number"),
        ("a,b", "given.csv:4: 2 cells under 3 names"),
    ] {
        let folder = with_flows_file(&format!("from,to,bytes\r\na,b,1\r\n\r\n{row}\r\n"));
        folder.fails(&["simulate", CONFIG], &[cause]);
    }
}

#[test]
fn no_column_of_a_file_of_flows_is_passed_over() {
    for (text, cause) in [
        ("from,to,bytes,start\na,b,1,5", "given.csv:1: \"start\" is no column"),
        ("from;to;bytes\na;b;1", "given.csv:1: \"from;to;bytes\" is no column. With commas"),
        ("from,to,bytes,\na,b,1,5", "given.csv:2: \"5\" is in a column with no name"),
    ] {
        with_flows_file(text).fails(&["simulate", CONFIG], &[cause]);
    }
}

#[test]
fn a_wrong_fabric_or_workload_is_refused_with_its_cause() {
    for (keys, cause) in [
        ("fabric = { kind = 'fat-tree', k = 3 }", "`k` is an even number"),
        ("fabric = { kind = 'fat-tree', k = 65534 }", "limit of 512 switches"),
        ("fabric = { kind = 'leaf-spine', leaves = 200, spines = 200 }", "limit of 4096 cables"),
        ("switch = [{ name = 'x' }, { name = 'y' }]", "no cables lead from `y` to `x`"),
        ("switch = [{ name = 'a' }]", "the name `a` is also used"),
        ("cable = [{ between = ['x', 'y'] }]", "there is no switch `x`"),
        ("workload = { flows = 1, load = 1, sizes = [[9, 0.5]] }", "the share up to 1"),
        ("workload = { flows = 4000000000, load = 1, sizes = [[9, 1]] }", "limit of 100000 flows"),
        ("workload = { flows = 1, file = 'x' }", "either a `file`"),
    ] {
        Folder::with_config(format!("{TWO_NICS}{keys}")).fails(&["simulate", CONFIG], &[cause]);
    }
}

#[test]
fn hpcc_keeps_queues_shorter_than_dcqcn_and_publishes_what_it_sees() {
    let [hpcc, dcqcn] = ["hpcc", "dcqcn"].map(|algorithm| {
        Results::of(&small_tree(400).replace("= \"hpcc\"", &format!("= '{algorithm}'")))
    });
    let queued = |results: &Results| {
        assert!(results.flows("state").iter().all(|state| state == "done"));
        results.numbers("ports.csv", "queued_bytes").iter().sum::<f64>()
    };
    assert!(3.0 * queued(&hpcc) < queued(&dcqcn), "{} {}", queued(&hpcc), queued(&dcqcn));
    for name in ["allowed_gbps", "window_kib", "round_trip_us", "utilization"] {
        assert!(hpcc.text("series.csv").contains(name) && hpcc.text("plot.svg").contains(name));
    }
}
