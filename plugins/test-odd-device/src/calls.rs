//! Every import of a device.

use test_mischief::Dice;
use wasmnic_plugin::device::Host;

use crate::scenery;

/// An argument is a `value`, a borrowed `record`, a `list` or a `text`.
macro_rules! calls {
    (@$dice:ident value) => { $dice.draw() };
    (@$dice:ident record) => { &$dice.draw() };
    (@$dice:ident list) => { &$dice.draw::<Vec<_>>()[..] };
    (@$dice:ident text) => { &$dice.draw::<String>() };
    ($($method:ident($($argument:ident),*))*) => {
        &[$(|host, _dice| _ = host.$method($(calls!(@_dice $argument)),*)),*]
    };
}

const CALLS: &[fn(&mut dyn Host, &mut Dice)] = calls! {
    now() wake_at(value)
    read(value, value) read_word(value) write(value, list) publish(value, list, value, value)
    interrupt(value) own_memory(value) back_bar(value, value, value, value)

    put_key(value) put_pages(value, value, list) put_pieces(value, value, list)
    put_slots(value, value, list) key_is_valid(value) remove_key(value) resume(value, value)
    read_by_key(value, value, value, value) copy_by_key(value, value, value, value)
    set_stages(value, list)

    create_qp(value, value) configure_qp(value, value) set_qp_state(value, value) qp_state(value)
    query_qp(value) ring(value) pause(value) go_on(value) destroy_qp(value)
    set_known(value, value, value) set_members(value, list)
    put_rate_group(value, value) remove_rate_group(value)

    put_receive_queue(value, value) set_packing(value, value) remove_receive_queue(value)
    enable_tags(value) add_tag(value, value) remove_tag(value, value) sync_tags(value, value)

    put_table(value, value) remove_table(value) put_rule(value, value, record)
    remove_rule(value, value) put_group(value, record) remove_group(value) set_root(value, value)
    set_vxlan_ports(list) set_loopback(value)

    family() set_filters(value, value, value) vport_traffic(value) set_open(value, value)
    assign_address(value, value) function(value) assigned_address() set_in_use(value)

    set_port_enabled(value) set_max_frame(value) has_link() set_addresses(list)
    set_priorities(record)

    is_infiniband() start_agents(record) subnet_addresses() set_node_description(list)
    set_port_capabilities(value) ask_agents(list, value)

    port_counters() link_counters() counter(value, value) clear_counters(value)
    flow_counter(value) clear_flow_counter(value) count_drop(value)

    algorithms() knob(value, text) set_knob(value, text, value)
    put_virtqueue(value, value) take_chains(value, value) give_chains(value, list)
    report(value, text) is_tracing() trace(record) fires(value) crash() vanish(value)
};

/// Half of them are sound, or nearly, so that the odd ones meet work that is under way.
pub fn make_one(host: &mut dyn Host, dice: &mut Dice) {
    let number = 2 + dice.below(6) as u32;
    match dice.below(10) {
        0 | 1 => host.ring(number),
        2 => host.configure_qp(number, dice.spoilt(scenery::settings(number))),
        3 => _ = host.put_key(dice.spoilt(scenery::key(number - 1))),
        4 => _ = host.put_rule(0, number, &dice.spoilt(scenery::rule())),
        _ => CALLS[dice.below(CALLS.len())](host, dice),
    }
}
