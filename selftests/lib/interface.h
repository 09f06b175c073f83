/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Faults of this host's interface. While one lasts, the other host cannot be reached at all, so a
 * case must not call meet() or otherwise wait for it.
 */
#ifndef LIB_INTERFACE_H
#define LIB_INTERFACE_H

/* Removes all of the interface's addresses except the link-local ones. */
void interface_lose_addresses(void);
void interface_go_down(void);

/*
 * Ends either fault. The interface is then up, with the addresses and routes that it had before. A
 * Soft-RoCE device is first replaced by a new one, so its keys no longer work.
 */
void interface_return(void);

#endif
