//! What the lab compiles runs in its guests.

mod support;

use std::fs;
use std::process::Command;

use support::{LAB, Outcome, lab_with_script, test_folder};

const PROGRAM: &str = r#"
    #include <infiniband/verbs.h>
    #include <stdio.h>
    int main(void) { printf("found %s\n", ibv_get_device_name(*ibv_get_device_list(NULL))); }
"#;

const MODULE: &str = r#"
    #include <linux/module.h>
    static int answer = 42;
    module_param(answer, int, 0444);
    MODULE_LICENSE("GPL");
    MODULE_DESCRIPTION("Has a parameter");
"#;

#[test]
#[ignore = "long"]
fn a_program_and_a_module() {
    let folder = test_folder();
    for (name, text) in [("list.c", PROGRAM), ("own.c", MODULE), ("Kbuild", "obj-m := own.o")] {
        fs::write(folder.join(name), text).unwrap();
    }
    let lab =
        |words: &str| Outcome::of(Command::new(LAB).current_dir(&folder).args(words.split(' ')));
    lab("cc -o list list.c -libverbs").expect(0, &[]);
    lab("cc -o unlinked list.c").expect(1, &["undefined reference"]);
    lab("build-module --kernel new .").expect(0, &[]);

    let options = ["--soft-roce", "--guests", "1", "--kernel", "new", "--module", "own.ko"];
    let script =
        "/lab/script/list; insmod own.ko; echo answer $(</sys/module/own/parameters/answer)";
    Outcome::of(&mut lab_with_script(&folder, &options, script))
        .expect(0, &["found rxe0", "answer 42"]);
}
