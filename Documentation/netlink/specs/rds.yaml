# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
---
name: rds
# The stricter schemas lack uns-admin-perm, which lets a container's root use a command.
protocol: genetlink-legacy
version: 1
kernel-policy: per-op
uapi-header: linux/rds_netlink.h
c-family-name: rds-genl-name
c-version-name: rds-genl-version

doc: >-
  Shows and manages the sockets, peers, routes, zones, receive queues and
  regions of Reliable Datagram Sockets. Anyone may ask for a dump, and no
  message holds a key. An address is always 16 bytes, with IPv4 mapped. Each
  network namespace has its own objects. rds-ctl(8) lists the errors of each
  command.

# Only the header explains the entries of these enums, because the kernel's
# generator fails on a documented entry of an enum that has no name in C.
definitions:
  -
    name: zone-name-size
    doc: The most bytes in a zone's name, with its NUL.
    type: const
    value: 16
  -
    name: zone-max-peers
    doc: The most prefixes that a zone can list.
    type: const
    value: 64
  -
    name: max-added-addresses
    doc: The most addresses of each family that a namespace can add.
    type: const
    value: 4
  -
    name: max-awaited
    doc: The most congested ports that are listed for a socket.
    type: const
    value: 8
  -
    name: route-state
    doc: Whether links can use a route.
    type: enum
    enum-name:
    name-prefix: rds-route-
    entries:
      - usable
      - failed
      - down
  -
    name: link-state
    doc: The state of a peer or a channel.
    type: enum
    enum-name:
    name-prefix: rds-link-
    entries:
      - idle
      - connecting
      - up
  -
    name: protocol
    doc: The wire protocol of a link.
    type: enum
    enum-name:
    name-prefix: rds-protocol-
    entries:
      - base
      - extended
  -
    name: cause
    doc: Why a link ended, or never came up. More may be added.
    type: enum
    enum-name:
    name-prefix: rds-cause-
    value-start: 1
    entries:
      - fault
      - hangup
      - silence
      - rejected
      - unreachable
      - replaced
      - admin
      - cancel
      - protocol
      - bad-key
      - peer-bad-key
      - removed
      - idle
      - port-down
      - better-route

attribute-sets:
  -
    name: zone
    doc: A zone confines keys to one user, one lane and listed hosts.
    name-prefix: rds-a-zone-
    enum-name:
    attr-cnt-name: --rds-a-zone-end
    attributes:
      -
        name: pad
        type: pad
      -
        name: name
        doc: Letters, digits, "-" and "_", but not "default".
        type: string
        checks:
          max-len: 15
      -
        name: tos
        doc: The type of service of the zone's lane.
        type: u8
        checks:
          min: 1
      -
        name: owner
        doc: The id of the user who may use the zone.
        type: u32
      -
        name: budget
        doc: >-
          The most bytes that may be pinned, rounded down to pages. If it is
          absent, there is no limit.
        type: u64
      -
        name: peer
        doc: Hosts that the zone admits. If it is absent, all are admitted.
        type: nest
        nested-attributes: zone-peer
        multi-attr: true
      -
        name: pinned
        doc: The bytes of the pages that the zone's regions hold.
        type: u64
      -
        name: sockets
        doc: The number of sockets in the zone.
        type: u32
  -
    name: peer
    doc: >-
      A peer, or one of its routes or channels. Totals run from when this host
      first dealt with the peer, and include pings, heartbeats and silent
      transfers.
    name-prefix: rds-a-peer-
    enum-name:
    attr-cnt-name: --rds-a-peer-end
    attributes:
      -
        name: address
        doc: The other host's address.
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: prefix
        doc: In a zone, how many of the address's 128 bits must match.
        type: u8
        checks:
          max: 128
      -
        name: pad
        type: pad
      -
        name: local
        doc: This host's address.
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: scope
        doc: The interface, only with link-local addresses.
        type: u32
      -
        name: tos
        doc: The type of service.
        type: u8
      -
        name: transport
        doc: One of the RDS_TRANS constants of linux/rds.h.
        type: u8
      -
        name: state
        type: u8
        enum: link-state
      -
        name: state-age
        doc: Milliseconds since the state changed.
        type: u64
      -
        name: protocol
        doc: That of the latest link, and absent if there has been none.
        type: u8
        enum: protocol
      -
        name: unsent
        doc: Messages that wait to be transmitted.
        type: u32
      -
        name: unacked
        doc: Messages that wait for an acknowledgement.
        type: u32
      -
        name: congested
        doc: How many of the peer's ports are congested.
        type: u32
      -
        name: tx-messages
        doc: Messages sent, each counted once.
        type: u64
      -
        name: tx-bytes
        doc: Payload bytes sent.
        type: u64
      -
        name: rx-messages
        doc: Messages received.
        type: u64
      -
        name: rx-bytes
        doc: Payload bytes received.
        type: u64
      -
        name: resent
        doc: Messages sent again.
        type: u64
      -
        name: resets
        doc: Links that were up and ended.
        type: u64
      -
        name: reset-cause
        doc: The cause of the last reset, if there has been one.
        type: u8
        enum: cause
      -
        name: reset-age
        doc: Milliseconds since the last reset.
        type: u64
      -
        name: failure
        doc: Why the last attempt failed. It is absent once a link is up.
        type: u8
        enum: cause
      -
        name: refusals
        doc: Our transfers and atomics whose key the peer refused.
        type: u64
      -
        name: refused-age
        doc: Milliseconds since the last refusal, if there has been one.
        type: u64
      -
        name: refused-port
        doc: The port of the local socket whose transfer was last refused.
        type: u16
      -
        name: refused-token
        doc: That transfer's token, only in a dump and for CAP_NET_ADMIN.
        type: u64
      -
        name: channels
        doc: How many channels have a link that is up.
        type: u8
      -
        name: moves
        doc: Times that a channel came up on another route than before.
        type: u64
      -
        name: move-cause
        doc: The cause of the last move, if there has been one.
        type: u8
        enum: cause
      -
        name: move-age
        doc: Milliseconds since the last move.
        type: u64
      -
        name: route-local
        doc: The address that the route's links leave from.
        type: binary
        display-hint: ipv6
      -
        name: route-remote
        doc: The address that the route's links go to.
        type: binary
        display-hint: ipv6
      -
        name: route-transport
        doc: One of the RDS_TRANS constants of linux/rds.h.
        type: u8
      -
        name: route-state
        type: u8
        enum: route-state
      -
        name: channel
        doc: The channel's index, from 0 to 15.
        type: u8
      -
        name: direct
        doc: The channel's link is up, and adapters run its transfers.
        type: flag
  -
    name: zone-peer
    doc: A prefix of the hosts that a zone admits.
    subset-of: peer
    attributes:
      -
        name: address
      -
        name: prefix
  -
    name: srq
    doc: A shared receive queue.
    name-prefix: rds-a-srq-
    enum-name:
    attr-cnt-name: --rds-a-srq-end
    attributes:
      -
        name: pad
        type: pad
      -
        name: device
        doc: The adapter's name.
        type: string
        checks:
          max-len: 63
      -
        name: zone
        doc: It is absent for the default zone.
        type: string
        checks:
          max-len: 15
      -
        name: links
        doc: The links that receive into the queue.
        type: u32
      -
        name: size
        doc: The buffers that the adapter's queue can take.
        type: u32
      -
        name: depth
        doc: The buffers that the queue may grow to.
        type: u32
      -
        name: limit
        doc: The queue grows when fewer buffers are left. With 0, it never does.
        type: u32
      -
        name: buffers
        doc: The buffers that the queue has.
        type: u32
      -
        name: posted
        doc: The buffers given to the adapter and not yet seen back.
        type: u32
      -
        name: closed
        doc: Links that have left, each perhaps with a buffer.
        type: u32
      -
        name: events
        doc: Times that the queue has fallen below its limit.
        type: u64
      -
        name: retired
        doc: New links get another queue.
        type: flag
      -
        name: vector
        doc: Its links' interrupt vector, absent for the common queue.
        type: u32
  -
    name: region
    doc: A socket's handle on a region, or all of its classic registrations.
    name-prefix: rds-a-region-
    enum-name:
    attr-cnt-name: --rds-a-region-end
    attributes:
      -
        name: pad
        type: pad
      -
        name: address
        doc: The socket's address.
        type: binary
        display-hint: ipv6
      -
        name: port
        doc: The socket's port.
        type: u16
      -
        name: zone
        doc: It is absent for the default zone.
        type: string
      -
        name: owner
        doc: The user who added the region, or if classic, the socket's user.
        type: u32
      -
        name: bytes
        doc: The length of the region, or the sum of the registrations.
        type: u64
      -
        name: windows
        doc: This socket's live windows.
        type: u32
      -
        name: id
        doc: It is the same for all handles on one region.
        type: u64
      -
        name: handle
        doc: The socket's name for the region.
        type: u64
      -
        name: access
        doc: The RDS_ACCESS flags of linux/rds_ext.h.
        type: u32
      -
        name: pid
        doc: The process that added the region, or 0 if that has gone.
        type: u32
  -
    name: socket
    doc: A socket. One that is not bound lacks address to zone.
    name-prefix: rds-a-socket-
    enum-name:
    attr-cnt-name: --rds-a-socket-end
    attributes:
      -
        name: pad
        type: pad
      -
        name: inode
        doc: The number in the links of /proc/PID/fd.
        type: u64
      -
        name: owner
        doc: The id of the socket's user.
        type: u32
      -
        name: address
        type: binary
        display-hint: ipv6
      -
        name: scope
        doc: The interface, only with a link-local address.
        type: u32
      -
        name: port
        type: u16
      -
        name: transport
        doc: The value that SO_RDS_TRANSPORT reads.
        type: u8
      -
        name: tos
        doc: The type of service.
        type: u8
      -
        name: zone
        doc: It is absent for the default zone.
        type: string
      -
        name: send-messages
        doc: Messages that are not yet acknowledged.
        type: u32
      -
        name: send-bytes
        doc: The payload bytes of those messages.
        type: u64
      -
        name: send-limit
        doc: The limit on those bytes for one host.
        type: u64
      -
        name: recv-messages
        doc: Messages that are not yet read.
        type: u32
      -
        name: recv-bytes
        doc: The payload bytes of those messages.
        type: u64
      -
        name: recv-limit
        doc: The limit on those bytes.
        type: u64
      -
        name: statuses
        doc: Statuses that are not yet read.
        type: u32
      -
        name: congested
        doc: Senders to this socket are being stopped.
        type: flag
      -
        name: awaited
        doc: A port that has stopped this socket and is congested now.
        type: nest
        nested-attributes: awaited
        multi-attr: true
      -
        name: pinned
        doc: The bytes of its regions, registrations and running transfers.
        type: u64
      -
        name: keys
        doc: The socket's live keys.
        type: u32
      -
        name: full
        doc: The send buffer has no room for some host.
        type: flag
      -
        name: recv-age
        doc: The milliseconds that its oldest unread message has waited, if it has one.
        type: u64
      -
        name: full-host
        doc: A host whose messages hold the send buffer.
        type: nest
        nested-attributes: full-host
        multi-attr: true
  -
    name: full-host
    doc: A host, and the payload that is not yet acknowledged by it.
    subset-of: socket
    attributes:
      -
        name: address
      -
        name: scope
      -
        name: send-bytes
  -
    name: awaited
    doc: A congested port.
    subset-of: socket
    attributes:
      -
        name: address
      -
        name: scope
      -
        name: port

operations:
  name-prefix: rds-cmd-
  enum-name:
  list:
    -
      name: zone-add
      doc: Add a zone. The budget and the peers are optional.
      attribute-set: zone
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - tos
            - owner
            - budget
            - peer
    -
      name: zone-del
      doc: Delete a zone that has no sockets.
      attribute-set: zone
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
    -
      name: zone-get
      doc: List the zones.
      attribute-set: zone
      dump:
        reply:
          attributes:
            - name
            - tos
            - owner
            - budget
            - peer
            - pinned
            - sockets
    -
      name: srq-set
      doc: >-
        Set the depth, the limit or both of an adapter's receive queues. The
        zone is optional.
      attribute-set: srq
      flags: [admin-perm]
      do:
        request:
          attributes:
            - device
            - zone
            - depth
            - limit
    -
      name: srq-get
      doc: >-
        List the receive queues. An adapter that has none in a zone gets a
        message with only device, zone and links.
      attribute-set: srq
      dump:
        reply:
          attributes:
            - device
            - zone
            - links
            - size
            - depth
            - limit
            - buffers
            - posted
            - closed
            - events
            - retired
            - vector
    -
      name: region-get
      doc: >-
        List each handle of each socket. A socket's classic registrations
        together get one more message, without id, handle, access and pid.
      attribute-set: region
      dump:
        reply:
          attributes:
            - address
            - port
            - zone
            - owner
            - bytes
            - windows
            - id
            - handle
            - access
            - pid
    -
      name: socket-get
      doc: List the sockets.
      attribute-set: socket
      dump:
        reply:
          attributes:
            - inode
            - owner
            - address
            - scope
            - port
            - transport
            - tos
            - zone
            - send-messages
            - send-bytes
            - send-limit
            - recv-messages
            - recv-bytes
            - recv-limit
            - statuses
            - congested
            - awaited
            - pinned
            - keys
            - full
            - recv-age
            - full-host
    -
      name: peer-get
      doc: List the peers. The route is that of the latest link of channel 0.
      attribute-set: peer
      dump:
        reply:
          attributes:
            - address
            - local
            - scope
            - tos
            - transport
            - state
            - state-age
            - protocol
            - unsent
            - unacked
            - congested
            - tx-messages
            - tx-bytes
            - rx-messages
            - rx-bytes
            - resent
            - resets
            - reset-cause
            - reset-age
            - failure
            - refusals
            - refused-age
            - refused-port
            - refused-token
            - channels
            - moves
            - move-cause
            - move-age
            - route-local
            - route-remote
            - route-transport
    -
      name: peer-reset
      doc: >-
        Reset the peers at an address. The other attributes narrow the choice.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes:
            - address
            - local
            - tos
    -
      name: peer-changed
      doc: >-
        A peer's state or its count of moves has changed. The message never has
        refused-token.
      notify: peer-get
      mcgrp: peers
    -
      name: address-add
      doc: Offer a local address to peers, for more routes.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes:
            - local
    -
      name: address-del
      doc: Withdraw an address that was added.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes:
            - local
    -
      name: address-get
      doc: List the addresses that were added.
      attribute-set: peer
      dump:
        reply:
          attributes:
            - local
    -
      name: route-get
      doc: >-
        List the routes of each peer, the best first. Only a route that has
        failed has a failure.
      attribute-set: peer
      dump:
        reply:
          attributes:
            - address
            - local
            - scope
            - tos
            - transport
            - route-local
            - route-remote
            - route-transport
            - route-state
            - channels
            - failure
    -
      name: channel-get
      doc: List the channels of each peer, with their own states and totals.
      attribute-set: peer
      dump:
        reply:
          attributes:
            - address
            - local
            - scope
            - tos
            - transport
            - channel
            - state
            - state-age
            - route-local
            - route-remote
            - route-transport
            - direct
            - unsent
            - unacked
            - congested
            - tx-messages
            - tx-bytes
            - rx-messages
            - rx-bytes
            - resent

mcast-groups:
  list:
    -
      name: peers
      c-define-name: rds-genl-peers
