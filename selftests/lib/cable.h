/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The second cable between the two hosts, with a Soft-RoCE device at each end.
 *
 * A failover case binds its sockets to this cable and injects its faults there. The first cable
 * stays intact, so traffic has a route to fail over to, and the two sides of the case can still
 * talk to each other. All addresses on the second cable are IPv4.
 */
#ifndef LIB_CABLE_H
#define LIB_CABLE_H

#include "host.h"
#include "sock.h"

/* The second cable is in the subnet of the first, or in 198.51.100.0/24. */
enum cable_subnet { SAME_SUBNET, OTHER_SUBNET };

/*
 * Both sides call one of these first, to set the cable up. After the case, whatever state its
 * faults have left, the cable is taken down and our modules are reloaded, so that no peer remembers
 * its routes.
 */
void cable_begin(enum cable_subnet subnet);
void cable_begin_delayed(enum cable_subnet subnet, unsigned int round_trip_ms);

/*
 * Sets the cable up in OTHER_SUBNET, as the active slave of a bond. The bond's backup is a tunnel
 * over the first cable.
 */
void cable_begin_bonded(void);

union addr cable_addr(enum side side);

/*
 * Opens a socket on each side that sends to the other side's. With RDS_TRANS_NONE, the socket does
 * not choose a transport and gets RDMA by default. So do those that pair_open_beside() opens for
 * it.
 */
struct sock cable_open(int transport);

/* The faults below affect this host's end. One side may call them alone, even from a child. */

/* These drop incoming packets: all of them, only RoCE's, or none again. */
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
