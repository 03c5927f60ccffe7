//! What users' scripts read in JSON, traces and CSV files. These names outlast any edit of the WIT.

use super::bindings::device::wasmnic::nic::conversions::Part;
use super::bindings::device::wasmnic::nic::diagnostics::Rule;
use super::bindings::device::wasmnic::nic::steering::{Field, Point};
use super::bindings::device::wasmnic::nic::subnet::Change;
use super::bindings::device::wasmnic::nic::tags::TagStep;
use super::bindings::device::wasmnic::nic::types::{
    Alarm, Counter, DropCause, QpState, Service, Status,
};

pub trait Named: Copy + 'static {
    const ALL: &[Self];

    fn name(self) -> &'static str;
}

macro_rules! names {
    ($($kind:ident { $($case:ident => $name:literal,)* })*) => {$(
        impl Named for $kind {
            const ALL: &[Self] = &[$(Self::$case),*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$case => $name,)*
                }
            }
        }
    )*};
}

names! {
    Service {
        Reliable => "reliable",
        Unreliable => "unreliable",
        Datagram => "datagram",
        Management => "management",
        SubnetManagement => "subnet-management",
        Extended => "extended",
        DynamicInitiator => "dynamic-initiator",
        DynamicTarget => "dynamic-target",
        ReliableDatagram => "reliable-datagram",
        Ethernet => "ethernet",
        Local => "local",
    }
    QpState {
        Reset => "reset",
        Init => "init",
        ReadyToReceive => "ready-to-receive",
        ReadyToSend => "ready-to-send",
        SendError => "send-error",
        Error => "error",
    }
    Status {
        Success => "success",
        LocalLength => "local-length",
        LocalOperation => "local-operation",
        LocalProtection => "local-protection",
        Flushed => "flushed",
        BindFailed => "bind-failed",
        BadResponse => "bad-response",
        LocalAccess => "local-access",
        RemoteInvalidRequest => "remote-invalid-request",
        RemoteAccess => "remote-access",
        RemoteOperation => "remote-operation",
        RetriesExceeded => "retries-exceeded",
        RnrRetriesExceeded => "rnr-retries-exceeded",
        NoRecipient => "no-recipient",
    }
    Alarm {
        Established => "established",
        Fatal => "fatal",
        InvalidRequest => "invalid-request",
        AccessViolation => "access-violation",
        LastEntry => "last-entry",
    }
    Part {
        Guard => "guard",
        Reference => "reference",
        Application => "application",
    }
    TagStep {
        Matched => "matched",
        Filled => "filled",
        MatchedAndFilled => "matched-and-filled",
        LeftToDriver => "left-to-driver",
        Cancelled => "cancelled",
    }
    Change {
        Down => "down",
        Initialized => "initialized",
        Active => "active",
        Lid => "lid",
        Mtu => "mtu",
        Partitions => "partitions",
        Gids => "gids",
        Reregister => "reregister",
    }
    Rule {
        UnmappedDma => "unmapped-dma",
        UnknownObject => "unknown-object",
        ObjectInUse => "object-in-use",
        IllegalState => "illegal-state",
        QueueOverrun => "queue-overrun",
        MalformedRequest => "malformed-request",
        LeakedObjects => "leaked-objects",
    }
    Field {
        DestinationMac => "destination-mac",
        SourceMac => "source-mac",
        VlanType => "vlan-type",
        VlanTag => "vlan-tag",
        Ethertype => "ethertype",
        IpVersion => "ip-version",
        IpProtocol => "ip-protocol",
        TrafficClass => "traffic-class",
        HopLimit => "hop-limit",
        FlowLabel => "flow-label",
        Fragment => "fragment",
        SourceIpHigh => "source-ip-high",
        SourceIpLow => "source-ip-low",
        DestinationIpHigh => "destination-ip-high",
        DestinationIpLow => "destination-ip-low",
        TcpSourcePort => "tcp-source-port",
        TcpDestinationPort => "tcp-destination-port",
        TcpFlags => "tcp-flags",
        TcpSequence => "tcp-sequence",
        TcpAcknowledgement => "tcp-acknowledgement",
        UdpSourcePort => "udp-source-port",
        UdpDestinationPort => "udp-destination-port",
        VxlanNetwork => "vxlan-network",
        GeneveNetwork => "geneve-network",
        GeneveEthertype => "geneve-ethertype",
        GeneveControl => "geneve-control",
        GeneveOptionWords => "geneve-option-words",
        GreKey => "gre-key",
        GreEthertype => "gre-ethertype",
        Opcode => "opcode",
        DestinationQp => "destination-qp",
        SendingQp => "sending-qp",
        SourceVport => "source-vport",
        Register0 => "register0",
        Register1 => "register1",
        Register2 => "register2",
        Register3 => "register3",
        Register4 => "register4",
        Register5 => "register5",
        Register6 => "register6",
        Register7 => "register7",
        Metadata => "metadata",
    }
    Point {
        ReceivedFrames => "received-frames",
        SentFrames => "sent-frames",
        ReceivedCopies => "received-copies",
        SentCopies => "sent-copies",
        ReceivedRdma => "received-rdma",
        SentRdma => "sent-rdma",
        Forwarding => "forwarding",
    }
    Counter {
        WriteRequests => "write_requests",
        ReadRequests => "read_requests",
        AtomicRequests => "atomic_requests",
        DynamicConnects => "dynamic_connects",
        OutOfBuffer => "out_of_buffer",
        OutOfSequence => "out_of_sequence",
        DuplicateRequests => "duplicate_requests",
        RnrNaksReceived => "rnr_naks_received",
        SequenceNaksReceived => "sequence_naks_received",
        ImpliedNaks => "implied_naks",
        AckTimeouts => "ack_timeouts",
        KeyViolations => "key_violations",
        DatagramPacketsResent => "datagram_packets_resent",
        DatagramBytesResent => "datagram_bytes_resent",
        DatagramBytesWritten => "datagram_bytes_written",
        DatagramBytesRead => "datagram_bytes_read",
    }
    DropCause {
        PortDisabled => "dropped_port_disabled",
        Malformed => "dropped_malformed",
        NoQueuePair => "dropped_no_queue_pair",
        WrongPeer => "dropped_wrong_peer",
        WrongPartition => "dropped_wrong_partition",
        WrongService => "dropped_wrong_service",
        Stale => "dropped_stale",
        AfterGap => "dropped_after_gap",
        Refused => "dropped_refused",
        NoRoom => "dropped_no_room",
        NoSourceAddress => "dropped_no_source_address",
        ByRule => "dropped_by_rule",
    }
}
