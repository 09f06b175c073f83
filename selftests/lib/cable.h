/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The second cable between the two hosts, with a Soft-RoCE device at each end.
 *
 * A case binds its sockets to this cable and does its damage there. Traffic then has the first
 * cable to fail over to, and the two sides can still talk. Addresses are IPv4.
 */
#ifndef LIB_CABLE_H
#define LIB_CABLE_H

#include "host.h"
#include "sock.h"

/* The second cable is in the subnet of the first, or in 198.51.100.0/24. */
enum cable_subnet { SAME_SUBNET, OTHER_SUBNET };

/*
 * Both sides call one of these first. When the case has ended, whatever the faults have left,
 * the cable is down again and our modules are reloaded, so that no peer remembers it.
 */
void cable_begin(enum cable_subnet subnet);
void cable_begin_delayed(enum cable_subnet subnet, unsigned int round_trip_ms);

/* In the other subnet, as the active slave of a bond whose backup is a tunnel on the first. */
void cable_begin_bonded(void);

union addr cable_addr(enum side side);

/*
 * A socket on each side, sending to the other's. With RDS_TRANS_NONE it binds by default, which
 * gives RDMA, and so does any socket that is opened beside it.
 */
struct sock cable_open(int transport);

/* The faults, each of this host's end. One side may call them alone, also in a child. */

/* These drop packets as they arrive: all of them, or only RoCE's. */
void cable_drop_all(void);
void cable_drop_rdma(void);
void cable_drop_nothing(void);

/* Soft-RoCE may not survive a port going down, so cable_port_up() also replaces the device. */
void cable_port_down(void);
void cable_port_up(void);

void cable_device_remove(void);
void cable_device_add(void);

void cable_bond_use_backup(bool backup);

#endif
