//! `Odd` for all that a device or a transport hands to the emulator.

use wasmnic_plugin::device::{
    self, conversions, diagnostics, keys, port, priorities, queue_pairs, rates, receive_queues,
    steering, subnet, tags, virtqueues,
};
use wasmnic_plugin::{transport, types};

use crate::dice::{Dice, Odd};

macro_rules! records {
    ($($kind:ty { $($field:ident)* })*) => {$(
        impl Odd for $kind {
            fn draw(dice: &mut Dice) -> Self {
                Self { $($field: dice.draw()),* }
            }

            fn spoil(&mut self, dice: &mut Dice) {
                let ways: &[fn(&mut Self, &mut Dice)] = &[$(|it, dice| it.$field.spoil(dice)),*];
                ways[dice.below(ways.len())](self, dice);
            }
        }
    )*};
}

macro_rules! variants {
    ($($kind:ty { $($case:ident $(($inner:ident))?)* })*) => {$(
        impl Odd for $kind {
            #[allow(unused_variables)]
            fn draw(dice: &mut Dice) -> Self {
                let ways: &[fn(&mut Dice) -> Self] =
                    &[$(|dice| { $(let $inner = dice.draw();)? Self::$case $(($inner))? }),*];
                ways[dice.below(ways.len())](dice)
            }

            fn spoil(&mut self, dice: &mut Dice) {
                match self {
                    _ if dice.below(4) == 3 => *self = dice.draw(),
                    $(Self::$case $(($inner))? => { $($inner.spoil(dice))? })*
                }
            }
        }
    )*};
}

macro_rules! flags {
    ($($kind:ty),*) => {$(
        impl Odd for $kind {
            fn draw(dice: &mut Dice) -> Self {
                Self::from_bits_truncate(dice.below(256) as u8)
            }
        }
    )*};
}

flags!(
    keys::Access,
    device::RequestFlags,
    steering::Casts,
    steering::Hashed,
    steering::HashedHeaders
);

records! {
    types::Arrival { length written trailer solicited source_qp }
    types::AtomicMessage { at operation }
    types::CompareSwap { compare swap }
    types::Connection {
        remote_qp mtu send_psn receive_psn initiator_depth responder_depth ack_timeout ack_interval
        retry_count rnr_retry_count rnr_timer partition_key takes_any_partition queue_key
        speaks_for_management takes_any_order access_key
    }
    types::MaskedAtomic { is_addition size }
    types::Recipient { qp queue_key access_key }
    types::RemoteMemory { key address }
    types::WriteMessage { to immediate }

    device::Destination { path recipient }
    device::InnerOffloads { ip_checksum transport_checksum start }
    device::Offloads { ip_checksum transport_checksum partial_checksum segment_size vlan inner }
    device::PartialChecksum { start offset }
    device::Receive { queue tag segments }
    device::Receives { receives segments }
    device::Request { qp tag flags segments target operation }
    device::Requests { requests segments destinations }
    device::Segment { key address length }

    conversions::Cipher { unit_bytes secret tweak encrypts_wire }
    conversions::Signature {
        guard starts_with_ones application application_mask reference counts escape
    }
    conversions::Signatures { block_bytes memory wire checked copied }
    diagnostics::Field { name value }
    diagnostics::Item { name fields }
    keys::MemoryKey {
        key valid protection_domain access bound_to start length layout takes_faults
    }
    keys::Paging { shift offset }
    keys::Piece { key address length stride }
    keys::SlotRun { count key address step }
    port::LocalAddress { version mac ip vlan }
    priorities::Buffer { priorities bytes pause_at resume_at }
    priorities::Settings { by_dscp class_of classes obeys asks buffers }
    priorities::TrafficClass { rank share bits_per_second }
    queue_pairs::CongestionChoice { algorithm window_limit shared_state }
    queue_pairs::GlobalRoute { source_gid destination_gid traffic_class hop_limit flow_label }
    queue_pairs::InfinibandPath { source_lid destination_lid service_level lane global }
    queue_pairs::RocePath {
        version source_mac destination_mac source_ip destination_ip vlan traffic_class hop_limit
        flow_label source_port
    }
    queue_pairs::Settings {
        protection_domain access receives counter_set loopback_domain deaf_to_itself longest_message
        path partition_index connection congestion request_group response_group survives_failures
        fetches_rendezvous
    }
    rates::RateGroup { parent share bits_per_second }
    receive_queues::HeaderRing { key entry_bytes entries frames_per_entry merging }
    receive_queues::ReceiveQueue { state protection_domain xrc_domain counter_set strip_vlan }
    receive_queues::Strides { bytes count gap headers }
    steering::Change { field mask operand }
    steering::Condition { field inner mask value }
    steering::Copied { field shift }
    steering::Group { queues hash loopback_domain own_frames sees_tunnels merging }
    steering::Hash { function fields headers symmetric inner }
    steering::Merging { ipv4 ipv6 longest patience }
    steering::Rule { conditions edits targets tag counters }
    subnet::Identity { guid vendor_id device_id bits_per_second blank_attributes }
    tags::TagEntry { handle tag mask key address length }
    virtqueues::Used { head length }
    virtqueues::Virtqueue { size descriptors available used quiet }

    transport::Acknowledged { qp next completed }
    transport::Burst { qp source length first_header middle_header last_header }
    transport::Finished { qp request status }
    transport::Outcome { actions headers deadline }
    transport::ReadBytes { packets memory }
    transport::RequestBytes { id offset fetches }
}

variants! {
    types::Alarm { Established Fatal InvalidRequest AccessViolation LastEntry }
    types::AtomicOperation { CompareSwap(it) FetchAdd(it) Masked(it) }
    types::Counter {
        WriteRequests ReadRequests AtomicRequests DynamicConnects OutOfBuffer OutOfSequence
        DuplicateRequests RnrNaksReceived SequenceNaksReceived ImpliedNaks AckTimeouts KeyViolations
        DatagramPacketsResent DatagramBytesResent DatagramBytesWritten DatagramBytesRead
    }
    types::DropCause {
        PortDisabled Malformed NoQueuePair WrongPeer WrongPartition WrongService Stale AfterGap
        Refused NoRoom NoSourceAddress ByRule
    }
    types::Message { Send(it) Write(it) Read(it) Atomic(it) }
    types::QpState { Reset Init ReadyToReceive ReadyToSend SendError Error }
    types::RoceVersion { V1 V2 }
    types::Service {
        Reliable Unreliable Datagram Management SubnetManagement Extended DynamicInitiator
        DynamicTarget ReliableDatagram Ethernet Local
    }
    types::Status {
        Success LocalLength LocalOperation LocalProtection Flushed BindFailed BadResponse
        LocalAccess RemoteInvalidRequest RemoteAccess RemoteOperation RetriesExceeded
        RnrRetriesExceeded NoRecipient
    }
    types::Trailer { None Immediate(it) Invalidate(it) }

    device::Operation { Message(it) Frame(it) Frames(it) Local(it) Nothing Malformed(it) }
    device::Target { Peer Queue(it) Destination(it) }

    conversions::Escape { Never Application Both }
    conversions::Guard { T10Crc IpChecksum Crc32 Crc32c }
    conversions::Stage { Signatures(it) Cipher(it) }
    diagnostics::Rule {
        UnmappedDma UnknownObject ObjectInUse IllegalState QueueOverrun MalformedRequest
        LeakedObjects
    }
    diagnostics::Value { Number(it) Text(it) }
    keys::Layout { Direct Paged(it) Indirect Interleaved Slots(it) Null }
    priorities::Pausing { WholeLink Priorities(it) }
    queue_pairs::Path { Roce(it) Infiniband(it) }
    queue_pairs::Receives { None OwnQueue(it) SharedQueue(it) Domain(it) }
    receive_queues::Packing { Joined(it) Strides(it) }
    receive_queues::QueueState { Stopped Ready Error }
    steering::Edit {
        Change(it) PopVlan Insert(it) Remove(it) Unwrap Wrap(it) UnwrapPacket(it) WrapPacket(it)
    }
    steering::Field {
        DestinationMac SourceMac VlanType VlanTag Ethertype IpVersion IpProtocol TrafficClass
        HopLimit FlowLabel Fragment SourceIpHigh SourceIpLow DestinationIpHigh DestinationIpLow
        TcpSourcePort TcpDestinationPort TcpFlags TcpSequence TcpAcknowledgement UdpSourcePort
        UdpDestinationPort VxlanNetwork GeneveNetwork GeneveEthertype GeneveControl
        GeneveOptionWords GreKey GreEthertype Opcode DestinationQp SendingQp SourceVport Register0
        Register1 Register2 Register3 Register4 Register5 Register6 Register7 Metadata
    }
    steering::HashFunction { Toeplitz(it) Xor }
    steering::Operand { Constant(it) Addend(it) Copied(it) }
    steering::Point {
        ReceivedFrames SentFrames ReceivedCopies SentCopies ReceivedRdma SentRdma Forwarding
    }
    steering::Target { Table(it) Group(it) Vport(it) Pass }

    transport::Action {
        Send(it) Acknowledge(it) Finish(it) Rewind(it) Withdraw(it) Release(it) FailRequest(it)
        FailResponder(it) Count(it) CountMany(it) Dropped(it)
    }
    transport::Source { Request(it) Repair(it) ReadResponse(it) AtomicResponse Response Answer(it) }
}
