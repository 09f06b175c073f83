// SPDX-License-Identifier: GPL-2.0
/* The sysctls, the modules' parameters, and how the modules show themselves. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/local.h"

#define SYSCTL "/proc/sys/net/rds/"
#define RDMA_PARAMETER "/sys/module/rds_rdma/parameters/"
#define SNDBUF SYSCTL "tcp/rds_tcp_sndbuf"
#define RCVBUF SYSCTL "tcp/rds_tcp_rcvbuf"

struct setting {
	const char *path;
	long value;
};

static ssize_t try_write(const char *path, long long value)
{
	int fd = must(open(path, O_WRONLY)), error;

	error = error_of(dprintf(fd, "%lld\n", value));
	close(fd);
	errno = error;
	return error ? -1 : 0;
}

static bool file_has(const char *path, const char *text)
{
	int fd = must(open(path, O_RDONLY));
	char *content = pages(16 * KIB), *end = content;
	ssize_t len;

	while ((len = must(read(fd, end, PAGE))))
		end += len;
	return strstr(content, text);
}

static void expect_default(struct setting setting, mode_t mode)
{
	long value = read_number(setting.path);
	struct stat status;

	must(stat(setting.path, &status));
	if (value != setting.value || (status.st_mode & 0777) != mode)
		fail("%s is %ld, with mode %o", setting.path, value,
		     status.st_mode & 0777);
}

TEST_F(host, sysctls_have_their_defaults_and_keep_what_is_written)
{
	static const struct setting defaults[] = {
		{ SYSCTL "reconnect_max_delay_ms", 1000 },
		{ SYSCTL "max_unacked_packets", 8 },
		{ SYSCTL "max_unacked_bytes", 16 * MIB },
		{ SYSCTL "ping_enable", 1 },
		{ SYSCTL "ib/max_send_wr", 256 },
		{ SYSCTL "ib/max_recv_wr", 1024 },
		{ SYSCTL "ib/max_unsignaled_wr", 16 },
		{ SYSCTL "ib/flow_control", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
		expect_default(defaults[i], 0644);
		sysctl_set(defaults[i].path, 60);
		EXPECT_EQ(60, read_number(defaults[i].path));
	}
}

TEST_F(host, the_receive_allocation_starts_at_a_third_of_the_memory)
{
	const char *path = SYSCTL "ib/max_recv_allocation";
	long third = sysconf(_SC_PHYS_PAGES) / 3;

	/* The total grows a little while a kernel runs. */
	EXPECT_LE(labs(read_number(path) - third), third / 100);
	sysctl_set(path, third / 2);
	EXPECT_EQ(third / 2, read_number(path));
}

TEST_F(host, sysctls_refuse_what_is_out_of_range)
{
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "ib/max_send_wr", 0));
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "ib/max_recv_wr", 0));
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "ib/max_recv_wr", 1LL << 32));
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "ib/max_unsignaled_wr", 0));
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "ib/max_unsignaled_wr", 65));
}

TEST_F(host, the_reconnect_delays_stay_in_order)
{
	const char *min = SYSCTL "reconnect_min_delay_ms";
	const char *max = SYSCTL "reconnect_max_delay_ms";

	sysctl_set(min, 200);
	EXPECT_EQ(200, read_number(min));
	EXPECT_ERRNO(EINVAL, try_write(min, 0));
	EXPECT_ERRNO(EINVAL, try_write(min, 2000));
	EXPECT_ERRNO(EINVAL, try_write(max, 100));
}

TEST_F(host, the_first_reconnect_delay_is_not_rounded_to_a_tick)
{
	expect_default((struct setting){ SYSCTL "reconnect_min_delay_ms", 1 },
		       0644);
}

TEST_F(host, the_extensions_are_on_and_can_be_turned_off)
{
	expect_default((struct setting){ SYSCTL "extensions", 1 }, 0644);
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "extensions", 2));
	sysctl_set(SYSCTL "extensions", 0);
	open_apart(IPV4, &self->a, &self->b);
	expect_no_trace(&self->a, &self->b);
	EXPECT_EQ(1, counter("link_up_base"));
}

TEST_F(host, a_peer_may_have_from_1_to_16_channels)
{
	skip_if_stock(this_side(), "has no channels");
	expect_default((struct setting){ SYSCTL "max_channels", 16 }, 0644);
	sysctl_set(SYSCTL "max_channels", 1);
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "max_channels", 0));
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "max_channels", 17));
	EXPECT_EQ(1, read_number(SYSCTL "max_channels"));
}

TEST_F(host, regions_and_the_pin_cache_have_a_size_limit_each)
{
	expect_default((struct setting){ SYSCTL "max_region_mib", 262144 }, 0644);
	expect_default((struct setting){ SYSCTL "key_inquiry_ms", 5000 }, 0644);
	expect_default((struct setting){ SYSCTL "max_user_keys", 65536 }, 0644);
	expect_default((struct setting){ SYSCTL "pin_cache_kib", 32768 }, 0644);
	/* These put the defaults back, even if a write below is wrongly taken. */
	sysctl_set(SYSCTL "max_region_mib", 1);
	sysctl_set(SYSCTL "pin_cache_kib", 0);
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "max_region_mib", 0));
	EXPECT_ERRNO(EINVAL, try_write(SYSCTL "pin_cache_kib", -1));
}

static void expect_new_buffers(int send, int receive)
{
	int fd = sock_unbound();

	if (get_option(fd, SOL_SOCKET, SO_SNDBUF) != send ||
	    get_option(fd, SOL_SOCKET, SO_RCVBUF) != receive)
		fail("a new socket's buffers are not %d and %d", send, receive);
}

TEST_F(host, a_new_socket_gets_the_larger_of_two_default_buffers)
{
	expect_new_buffers(8 * MIB, 4 * MIB);
	sysctl_set(SYSCTL "wmem_default", 0);
	sysctl_set(SYSCTL "rmem_default", 0);
	expect_new_buffers(read_number("/proc/sys/net/core/wmem_default"),
			   read_number("/proc/sys/net/core/rmem_default"));
}

TEST_F(host, other_namespaces_obey_the_sysctls_but_do_not_have_them)
{
	struct sock pinger;

	sysctl_set(SYSCTL "ping_enable", 0);
	netns_new();
	EXPECT_ERRNO(ENOENT, access(SYSCTL "ping_enable", F_OK));
	EXPECT_ERRNO(ENOENT, access(SYSCTL "ib/max_send_wr", F_OK));
	open_two(TRANS_LOOPBACK, AF_INET, &self->a, &self->b);
	pinger = sock_toward(&self->a, 0);
	say(&pinger, "");
	expect_no_trace(&self->a, &self->b);
	expect_no_trace(&self->b, &self->a);
}

TEST_F(host, each_namespace_has_its_own_tcp_buffer_sizes)
{
	static const char * const paths[] = { SNDBUF, RCVBUF };
	int first = netns_new(), second = netns_new();

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		netns_enter(first);
		write_number(paths[i], 100000);
		EXPECT_EQ(100000, read_number(paths[i]));
		netns_enter(second);
		expect_default((struct setting){ paths[i], 0 }, 0644);
		EXPECT_ERRNO(EINVAL, try_write(paths[i], 0));
		EXPECT_ERRNO(EINVAL, try_write(paths[i], 1000));
	}
}

TEST_F(host, the_parameters_have_their_defaults_and_are_read_only)
{
	static const struct setting defaults[] = {
		{ "/sys/module/rds/parameters/send_batch_count", 1024 },
		{ RDMA_PARAMETER "rds_ib_mr_1m_pool_size", 4096 },
		{ RDMA_PARAMETER "rds_ib_mr_8k_pool_size", 348160 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		expect_default(defaults[i], 0444);
}

TEST_F(host, an_adapter_retries_six_times)
{
	expect_default((struct setting){ RDMA_PARAMETER "rds_ib_retry_count", 6 },
		       0444);
}

TEST_F(host, the_module_has_a_version_and_a_protocol_name)
{
	EXPECT_TRUE(file_has("/sys/module/rds/version", "4.0\n"));
	EXPECT_TRUE(file_has("/proc/net/protocols", "\nRDS "));
}

TEST_F(host, a_socket_holds_the_module_of_its_transport)
{
	const char *users = "/sys/module/rds_tcp/refcnt";
	long before = read_number(users);

	must(set_option(self->unbound, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_TCP));
	EXPECT_GT(read_number(users), 0);
	EXPECT_GT(read_number("/sys/module/rds_rdma/refcnt"), 0);
	close(self->unbound);
	wait_until(read_number(users) <= before);
}

TEST_HARNESS_MAIN
