/* SPDX-License-Identifier: GPL-2.0 */
/* The functions that hooks.patch makes Soft-RoCE call. Without a profile, each behaves like the
 * code that it replaces, except for profile_drops_datagram().
 */
#ifndef RXE_HOOKS_H
#define RXE_HOOKS_H

/* profile.c */
enum rdma_driver_id profile_driver_id(void);
int profile_register_device(struct rxe_dev *rxe, const char *name, const struct ib_device_ops *ops);

/* completion.c */
void profile_complete_send(struct rxe_qp *qp, const struct rxe_send_wqe *wqe, struct rxe_cqe *cqe);
void profile_flush_sends(struct rxe_qp *qp);
bool profile_ignores_old_ack(struct rxe_pkt_info *pkt);

/* events.c */
void profile_notify_cq(struct rxe_cq *cq);

/* memory.c */
struct page *profile_dma_to_page(u64 dma_addr);

/* qp.c */
bool profile_drops_datagram(struct rxe_qp *qp, struct rxe_send_wqe *wqe);

/* responder.c */
bool profile_withholds(struct rxe_qp *qp, struct rxe_pkt_info *pkt);

#endif
