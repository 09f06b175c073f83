/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Faults of this host's interface. While one lasts, the other side cannot be
 * reached at all, so do not wait for it.
 */
#ifndef LIB_INTERFACE_H
#define LIB_INTERFACE_H

/* All but the link-local ones. */
void interface_lose_addresses(void);
void interface_go_down(void);

/*
 * Ends either: the interface is up, with the addresses and routes that it had.
 * A Soft-RoCE device is first replaced by a new one, so its keys are dead.
 */
void interface_return(void);

#endif
