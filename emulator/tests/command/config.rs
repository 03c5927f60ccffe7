//! `wasmnic check`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{CONFIG, Folder};

fn check(folder: &Folder, arguments: &[&str]) -> Value {
    serde_json::from_str(&folder.succeeds(&[&["check", "--json"], arguments].concat())).unwrap()
}

#[track_caller]
fn assert_refused(config: impl AsRef<[u8]>, line: usize, cause: &str) {
    Folder::with_config(config).fails(&["check", CONFIG], &[&format!("{CONFIG}:{line}: "), cause]);
}

#[test]
fn without_a_config_there_are_two_mlx5_nics() {
    let nics = &check(&Folder::new(), &[])["nics"];
    let described =
        Vec::from_iter(nics.as_array().unwrap().iter().map(|nic| [&nic["name"], &nic["device"]]));
    assert_eq!(json!(described), json!([["nic0", "mlx5"], ["nic1", "mlx5"]]));
}

#[test]
fn json_describes_nics_and_ports_without_opening_them() {
    let folder = Folder::with_config(
        r#"
        nic = [{ name = "left", mac = "02:00:00:00:00:01" }]
        port = [
            { name = "wire", kind = "stream" },
            { name = "far", kind = "stream", listen = "/nowhere/a:b.sock" },
            { name = "tcp", kind = "stream", listen = "[::1]:5555" },
            { name = "out", kind = "stream", connect = "peer.sock" },
            { name = "host", kind = "tap", interface = "tap0" },
        ]"#,
    );
    let expected = json!({
        "nics": [{"name": "left", "device": "mlx5", "link_layer": "ethernet", "mac": "02:00:00:00:00:01"}],
        "ports": [
            {"name": "wire", "kind": "stream", "socket": "wire.sock"},
            {"name": "far", "kind": "stream", "socket": "/nowhere/a:b.sock"},
            {"name": "tcp", "kind": "stream", "socket": null},
            {"name": "out", "kind": "stream", "socket": null},
            {"name": "host", "kind": "tap", "socket": null},
        ],
    });
    assert_eq!(check(&folder, &[CONFIG]), expected);
    assert!(folder.sockets().is_empty());
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let config = "\u{feff}[[nic]]\r\nname = \"nic0\"\r\nmac = \"0A-BC-DE-F0-00-01\"\r\n";
    let nics = &check(&Folder::with_config(config), &[CONFIG])["nics"];
    assert_eq!(nics[0]["mac"], "0a:bc:de:f0:00:01");
    assert_refused(format!("{config}speed = 1\r\n"), 4, "unknown field `speed`");
    assert_refused(b"[[nic]]\n# caf\xe9\nname = 'a'", 2, "not UTF-8");
}

#[test]
fn a_default_mac_follows_the_name_and_the_run_folder() {
    let folder = Folder::new();
    let macs = |dir: &str| {
        let nics = &check(&folder, &["--dir", dir])["nics"];
        [0, 1].map(|index| nics[index]["mac"].as_str().unwrap().to_owned())
    };
    let (one, other) = (macs("one"), macs("other"));
    assert!(one.iter().all(|mac| mac.starts_with("02:")));
    assert_ne!(one[0], one[1]);
    assert_ne!(one[0], other[0]);
    assert_eq!(macs("./one/"), one);
}

#[test]
fn a_wrong_nic_is_refused_with_its_line() {
    let long_name = format!("name = '{}'", "n".repeat(33));
    for (keys, line, cause) in [
        ("name = 'b'\ndevise = 'mlx5'", 5, "unknown field `devise`"),
        ("device = 'mlx5'", 3, "missing field `name`"),
        ("name = b", 4, "must be quoted"),
        ("name = 7", 4, "expected a string"),
        ("name = 'a'", 4, "the name `a` is also used on line 2"),
        ("name = '../b'", 4, "unfit for a socket"),
        ("name = 'b c'", 4, "unfit for a socket"),
        ("name = '-b'", 4, "unfit for a socket"),
        ("name = ''", 4, "unfit for a socket"),
        (&long_name, 4, "up to 32"),
        ("name = 'b'\nmac = '02:00:00:00:00'", 5, "not a MAC address"),
        ("name = 'b'\nmac = '02:00:00:00:00:+1'", 5, "not a MAC address"),
        ("name = 'b'\nmac = '01:00:00:00:00:01'", 5, "multicast"),
        ("name = 'b'\nmac = '00:00:00:00:00:00'", 5, "all zeros"),
        ("name = 'b'\ndevice = 'rocev2'", 5, "no built-in device plugin `rocev2` (built in: "),
        ("name = 'b'\n\nicrc = 'absent.wasm'", 6, "cannot read absent.wasm"),
    ] {
        assert_refused(format!("[[nic]]\nname = 'a'\n[[nic]]\n{keys}\n"), line, cause);
    }
    let twins = "[[nic]]\nname = 'a'\nmac = '02:00:00:00:00:0a'\n\
                 [[nic]]\nname = 'b'\nmac = '02:00:00:00:00:0A'\n";
    assert_refused(twins, 6, "is also used on line 3");
    assert_refused("\n[nic]\nname = 'a'\n", 2, "two brackets");
    assert_refused("\n[[nics]]\nname = 'a'\n", 2, "unknown field `nics`");
}

#[test]
fn a_transport_must_fit_its_device() {
    let nic = |keys| format!("[[nic]]\nname = 'a'\n{keys}");
    check(&Folder::with_config(nic("device = 'efa'")), &[CONFIG]);
    let misfit = "transport plugin `rocev2`: it does not fit the device `efa`";
    assert_refused(nic("device = 'efa'\ntransport = 'rocev2'"), 4, misfit);
    let misfit = "transport plugin `srd`: it does not fit the device `mlx5`";
    assert_refused(nic("transport = 'srd'"), 3, misfit);
}

#[test]
fn a_wrong_parameter_is_refused_with_its_line() {
    for (keys, line, cause) in [
        ("[nic.device]\n\ncolour = 1", 5, "device plugin `mlx5`: unknown parameter `colour`"),
        ("transport.colour = [1, 2]", 3, "transport plugin `rocev2`: unknown parameter `colour`"),
        (
            "icrc = { plugin = 'rocev2', a = true }",
            3,
            "unknown parameter `a`; this plugin has none",
        ),
        ("[nic.congestion]\nplugin = 'none'\nb = 0.5", 5, "unknown parameter `b`"),
        ("[nic.congestion]\nplugin = 'nine'", 4, "no built-in congestion plugin `nine`"),
        ("[nic.device]\nplugin = 5", 4, "`plugin` must be a string"),
        ("[nic.device]\nlimits = { qps = 1 }", 4, "parameter `limits`: expected a string"),
        ("[nic.device]\nlist = ['a,b']", 4, "cannot hold a comma"),
        ("device = 5", 3, "expected a plugin's name, or a table"),
    ] {
        assert_refused(format!("[[nic]]\nname = 'a'\n{keys}\n"), line, cause);
    }
}

#[test]
fn a_wrong_list_of_congestion_plugins_is_refused_with_its_line() {
    for (items, line, cause) in [
        ("", 3, "must list 1 to 8 plugins"),
        ("'ldcp',\n'nine'", 4, "no built-in congestion plugin `nine`"),
        ("'ldcp',\n{ plugin = 'dip', algorithm = 'ldcp' }", 4, "`ldcp` is listed twice"),
        ("'ldcp',\n{ algorithm = 'hc3' }", 4, "needs a `plugin`"),
        ("'ldcp',\n{ plugin = 'dip', alpha = 1 }", 4, "`dip`: unknown parameter `alpha`"),
    ] {
        assert_refused(format!("[[nic]]\nname = 'a'\ncongestion = [{items}]\n"), line, cause);
    }
}

#[test]
fn a_wrong_port_is_refused_with_its_line() {
    let long_path = format!("kind = 'stream'\nlisten = '{}'", "p".repeat(108));
    for (keys, line, cause) in [
        ("", 3, "missing field `kind`"),
        ("kind = 'udp'", 5, "expected `stream` or `tap`"),
        ("kind = 'tap'", 5, "needs an `interface`"),
        ("kind = 'tap'\ninterface = 'tap%d'", 6, "not an interface's name"),
        ("kind = 'tap'\ninterface = 'tap0'\nlisten = 'x'", 7, "for stream ports"),
        ("kind = 'stream'\ninterface = 'tap0'", 6, "for tap ports"),
        ("kind = 'stream'\nlisten = 'x'\nconnect = 'y'", 7, "not both"),
        ("kind = 'stream'\nlisten = '5555'", 6, "HOST:PORT"),
        ("kind = 'stream'\nconnect = 'host:99999'", 6, "HOST:PORT"),
        ("kind = 'stream'\nconnect = 'unix:/x'", 6, "HOST:PORT"),
        ("kind = 'stream'\nlisten = './a.sock'", 6, "a.sock is also used on line 2"),
        (&long_path, 6, "107 bytes"),
    ] {
        assert_refused(format!("[[nic]]\nname = 'a'\n[[port]]\nname = 'p'\n{keys}\n"), line, cause);
    }
    assert_refused("[[nic]]\nname = 'a'\n[[port]]\nname = 'a'\nkind = 'stream'", 4, "on line 2");
}

#[test]
fn a_plugin_file_is_relative_to_the_config_and_must_be_of_its_kind() {
    let folder = Folder::new();
    fs::create_dir(folder.path("etc")).unwrap();
    folder.succeeds(&["plugin", "export", "icrc", "rocev2", "etc/mine.wasm"]);
    let write_config = |key: &str| {
        let config = format!("[[nic]]\nname = 'a'\n{key} = 'mine.wasm'\n");
        fs::write(folder.path("etc/a.toml"), config).unwrap();
    };
    let arguments = ["check", "etc/a.toml"];

    write_config("transport");
    folder.fails(&arguments, &["etc/a.toml:3: transport plugin `mine.wasm`: ", "icrc"]);
    write_config("icrc");
    folder.succeeds(&arguments);
    fs::write(folder.path("etc/mine.wasm"), "text").unwrap();
    folder.fails(&arguments, &["etc/a.toml:3: icrc plugin `mine.wasm`: "]);
}

#[test]
fn what_could_have_no_effect_is_refused() {
    let nics = "nic = [{ name = 'a' }, { name = 'b' }]\n";
    let flow = format!("{nics}flow = [{{ from = 'a', to = 'b', bytes = 1 }}]\n");
    let device = flow.replacen("'a'", "'a', device = 'virtio-net'", 1);
    let late = flow.replace("bytes", "start_us = 1_000_000, bytes");
    let port = "port = [{ name = 'p', kind = 'stream' }]";
    for (command, config, line, cause) in [
        ("check", "nic = [{ name = 'a', window_kib = 64 }]".into(), 1, "`window_limit = true`"),
        ("check", format!("{nics}[link]\necn_min_kib = 1\necn_probability = 0.5"), 2, "no effect"),
        ("check", format!("{nics}fault = [{{ effect = 'delay', delay_us = 0 }}]"), 2, "no effect"),
        ("check", port.replace(" }", ", listen = '127.0.0.1:0' }"), 1, "port 0"),
        ("check", late, 2, "past the simulation's `duration_ms`"),
        ("serve", flow.clone(), 2, "only `wasmnic simulate`"),
        ("simulate", flow.clone() + port, 3, "no ports"),
        ("simulate", device, 1, "runs no `device`"),
        ("simulate", flow.clone() + "fault = [{ effect = 'drop', cm = 'req' }]", 3, "never match"),
    ] {
        let place = format!("{CONFIG}:{line}: ");
        Folder::with_config(config).fails(&[command, CONFIG], &[&place, cause]);
    }
    Folder::with_config(flow).fails(&["simulate", CONFIG, "--seed", "1"], &["there are none"]);
    Folder::with_config(port).fails(&["serve", CONFIG, "--strict"], &["no NIC"]);
    let loud = Folder::new().command(&["qemu-args"]).env("WASMNIC_LOG", "loud").output().unwrap();
    assert_eq!(loud.status.code(), Some(1));
}

#[test]
fn only_a_built_in_plugin_can_be_exported() {
    Folder::new()
        .fails(&["plugin", "export", "device", "e1000", "x.wasm"], &["built in: ", "mlx5"]);
}

#[test]
fn a_config_must_exist_and_serve_something() {
    Folder::new().fails(&["check", CONFIG], &["cannot read config.toml"]);
    Folder::with_config("# empty").fails(&["check", CONFIG], &["nothing to serve"]);
}

#[test]
fn only_an_earlier_nic_with_an_eswitch_can_have_functions() {
    let config = |manager: &str, other: &str| {
        format!("[[nic]]\nname = 'a'\n{manager}\n[[nic]]\nname = 'b'\n{other}\n")
    };
    let dpu = "device = { identity = 'bluefield-2' }";
    for (manager, other, line, cause) in [
        ("behind = 'b'", dpu, 3, "no earlier NIC is named `b`"),
        (dpu, "behind = 'a'\nsubfunctions = 1", 6, "has no `link`, `switch` or `subfunctions`"),
        (dpu, "", 3, "has NICs `behind` it"),
        ("device = 'mlx5'", "behind = 'a'", 3, "has NICs `behind` it"),
        ("device = 'efa'", "behind = 'a'", 3, "it has no eswitch"),
        ("subfunctions = 1", "", 2, "need the identity"),
        ("device = { identity = 'connectx-6-dx' }\nsubfunctions = 33", "", 3, "at most 32"),
    ] {
        assert_refused(config(manager, other), line, cause);
    }
    let folder = Folder::with_config(config(&format!("{dpu}\nsubfunctions = 2"), "behind = 'a'"));
    assert_eq!(check(&folder, &[CONFIG])["nics"].as_array().unwrap().len(), 2);
}
