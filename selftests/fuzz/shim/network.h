/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses, a TCP socket that holds one segment, and the verbs' receive completions. */
#ifndef FUZZ_SHIM_NETWORK_H
#define FUZZ_SHIM_NETWORK_H

#include <netinet/in.h>

struct net;
struct ubuf_info;

#define ipv6_addr_v4mapped		IN6_IS_ADDR_V4MAPPED
#define ipv6_addr_any			IN6_IS_ADDR_UNSPECIFIED
#define ipv6_addr_loopback		IN6_IS_ADDR_LOOPBACK
#define ipv6_addr_is_multicast		IN6_IS_ADDR_MULTICAST
#define ipv6_addr_cmp(a, b)		memcmp(a, b, sizeof(struct in6_addr))
#define ipv6_addr_equal(a, b)		(!ipv6_addr_cmp(a, b))
#define ipv4_is_zeronet(ip)		(!(ip))
#define ipv4_is_loopback(ip)		(ntohl(ip) >> 24 == IN_LOOPBACKNET)
#define ipv4_is_multicast(ip)		IN_MULTICAST(ntohl(ip))
#define ipv4_is_lbcast(ip)		((ip) == INADDR_BROADCAST)
#define ipv6_addr_hash			not_shimmed
#define jhash				not_shimmed
#define ipv6_mod_enabled		not_shimmed
#define ipv6_addr_set_v4mapped(...)	abort()

bool ipv6_prefix_equal(const struct in6_addr *a, const struct in6_addr *b, unsigned int bits);
__sum16 ip_compute_csum(const void *data, int size);

struct sk_buff {
	const u8 *data;
	u32 len;
	u32 taken;
};

struct sock {
	struct sk_buff sk_receive_queue;
};

struct tcp_sock {
	u32 urg_data, snd_una, snd_wnd, rcv_nxt, write_seq, packets_out, mss_cache;
	u32 icsk_probes_out;
};

struct socket {
	struct sock *sk;
};

struct read_descriptor {
	struct {
		void *data;
	} arg;
	size_t count;
};

#define read_descriptor_t	struct read_descriptor

enum { TCPF_SYN_SENT, TCPF_SYN_RECV, TCPF_ESTABLISHED };

#define tcp_sk(...)			(&(struct tcp_sock) {})
#define inet_csk			tcp_sk
#define skb_queue_empty_lockless(skb)	((skb)->taken == (skb)->len)
#define lock_sock(sk)			((void)(sk))
#define release_sock(sk)		((void)(sk))
#define inet_sk_state_load		not_shimmed
#define sock_sendmsg			not_shimmed
#define sock_put(...)			abort()
#define consume_skb(skb)		assert(!(skb))

int skb_copy_bits(const struct sk_buff *skb, int offset, void *to, int size);
void tcp_read_sock(struct sock *sk, read_descriptor_t *desc,
		   int (*take)(read_descriptor_t *, struct sk_buff *, unsigned int, size_t));

#define msghdr		kernel_msghdr
#define MSG_SPLICE_PAGES 0
struct kernel_msghdr {
	int msg_flags;
	struct iov_iter msg_iter;
};

struct ctl_table {};
#define RDS_SYSCTL_ENDS 0

enum dma_data_direction { DMA_FROM_DEVICE };
enum { IB_WC_SUCCESS, IB_WC_WR_FLUSH_ERR, IB_WC_LOC_PROT_ERR, IB_WC_GENERAL_ERR, IB_WC_RECV };

struct ib_send_wr;
struct rdma_cm_event;

struct ib_cqe {};
struct ib_rdma_wr {};

struct ib_cq {
	void *cq_context;
};

struct ib_pd {
	struct ib_device *device;
};

struct ib_recv_wr {
	struct ib_recv_wr *next;
};

struct ib_sge {
	u64 addr;
};

struct ib_wc {
	struct ib_cqe *wr_cqe;
	int status;
	int opcode;
	u32 byte_len;
};

#define ib_dma_sync_single_for_cpu(device, ...)		((void)(device))
#define ib_dma_sync_single_for_device(device, ...)	((void)(device))

#endif
