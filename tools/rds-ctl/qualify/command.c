// SPDX-License-Identifier: GPL-2.0
/* `rds-ctl qualify`: two hosts test RDS on their adapters, and each leaves an archive.
 *
 * Each records its settings, and they meet on a TCP connection (control.c). They choose a lane
 * that nothing else uses (lane.c), run the tests on it (suite.c), and swap their records
 * (archive.c). Once the archive is open, even a run that is cut short ends with a verdict.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "common/wait.h"
#include "rds-ctl/check.h"
#include "rds-ctl/objects.h"
#include "rds-ctl/words.h"
#include "archive.h"
#include "control.h"
#include "inventory.h"
#include "plan.h"
#include "suite.h"

#define DEFAULT_PORT	16386
#define DEFAULT_TIME	(300 * SEC)
#define DEFAULT_WAIT	(600 * SEC)
#define MAX_SECONDS	86400

static const char *archive;
static struct tally tally;
static int faults_before;
static bool has_judged_kernel, has_recorded_end;

static void choose_addresses(const char *local, const char *peer)
{
	struct in6_addr ours, theirs;
	union rds_address source;

	address_resolve_pair(local, peer, &plan.here.address, &plan.peer.address);
	if (address_is_wildcard(&plan.peer.address) ||
	    rds_same_host(&plan.here.address, &plan.peer.address) ||
	    (!rds_source_for(&plan.peer.address, &source) &&
	     rds_same_host(&source, &plan.peer.address)))
		misuse("qualify needs the address of another host, and %s is this one", peer);
	ours = address_mapped(&plan.here.address);
	theirs = address_mapped(&plan.peer.address);
	plan.leads = memcmp(&ours, &theirs, sizeof(ours)) < 0;
}

static void take_words(void)
{
	const char *peer, *local = NULL;

	if (!words_left())
		misuse("qualify needs the other host's address");
	peer = word_text("qualify");
	plan.tos = ANY_TOS;
	while (words_left()) {
		if (word_is_once("local", local))
			local = word_text("local");
		else if (word_is_once("tos", plan.tos != ANY_TOS))
			plan.tos = word_number("tos", 0, UINT8_MAX);
		else if (word_is_once("port", plan.port))
			plan.port = word_number("port", 1, UINT16_MAX);
		else if (word_is_once("time", plan.time))
			plan.time = word_number("time", 1, MAX_SECONDS) * SEC;
		else if (word_is_once("wait", plan.wait))
			plan.wait = word_number("wait", 1, MAX_SECONDS) * SEC;
		else if (word_is_once("archive", archive))
			archive = word_name("archive", PATH_MAX);
		else
			word_unexpected("local, tos, port, time, wait or archive");
	}
	plan.port = plan.port ?: DEFAULT_PORT;
	plan.time = plan.time ?: DEFAULT_TIME;
	plan.wait = plan.wait ?: DEFAULT_WAIT;
	choose_addresses(local, peer);
}

/*
 * Each host's archive has its own name, since they may share a folder. The name has no colon, since
 * tar would take what precedes one for a host's name.
 */
static const char *name_archive(void)
{
	static char name[128];
	time_t now = time(NULL);
	char date[32];

	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&now));
	snprintf(name, sizeof(name), "rds-qualify-%s-%s.tar.gz", address_name(&plan.here.address),
		 date);
	for (char *colon = name; (colon = strchr(colon, ':'));)
		*colon = '_';
	return name;
}

/* Returns -1 if the log cannot be read. */
static int count_new_faults(void)
{
	int faults = inventory_count_kernel_faults();

	return faults < 0 || faults_before < 0 ? -1 : MAX(faults - faults_before, 0);
}

static void judge_kernel(const struct host *host, int new_faults)
{
	struct address_text name = address_format(&host->address);
	struct finding finding = finding_new("kernel", name.text, "passed",
					     "no warning, oops or DMA fault was logged");

	if (new_faults < 0) {
		finding = finding_new("kernel", name.text, "skipped", "its log cannot be read");
		finding_blame(&finding, LEVEL_WARNING, "it needs root, outside any container");
		tally.skipped++;
	} else if (new_faults) {
		finding = finding_new("kernel", name.text, "failed",
				      "new lines about a warning, an oops or a DMA fault: %d",
				      new_faults);
		finding_blame(&finding, LEVEL_PROBLEM, "see that host's kernel-log.txt");
		tally.failed++;
	}
	finding_print(&finding);
}

static void judge_both_kernels(void)
{
	int ours = count_new_faults(), theirs = control_swap(ours);

	has_judged_kernel = true;
	judge_kernel(plan.leads ? &plan.here : &plan.peer, plan.leads ? ours : theirs);
	judge_kernel(plan.leads ? &plan.peer : &plan.here, plan.leads ? theirs : ours);
}

static void record_end(void)
{
	if (has_recorded_end)
		return;
	has_recorded_end = true;
	inventory_write_kernel_log(archive_stream(ARCHIVE_KERNEL_LOG));
	/* Reading the counters is fatal if the module has been unloaded meanwhile. */
	if (module_loaded("rds"))
		inventory_write_counters(archive_stream(ARCHIVE_AFTER));
}

/* Returns whether the hosts have passed. @mishap is what cut the run short, or NULL. */
static bool conclude(const char *mishap)
{
	bool software = plan.here.software_adapter || plan.peer.software_adapter;
	struct finding finding = finding_new("verdict", "all", "incomplete",
					     "%u passed, %u failed, %u skipped%s; the archive is %s",
					     tally.passed, tally.failed, tally.skipped,
					     software ? ", on a software adapter" : "", archive);

	if (tally.failed) {
		finding.value = "failed";
		finding_blame(&finding, LEVEL_PROBLEM,
			      "%s%splease report this, and attach the archive", mishap ?: "",
			      mishap ? "; " : "");
	} else if (mishap) {
		finding_blame(&finding, LEVEL_PROBLEM, "%s", mishap);
	} else if (tally.skipped || plan.here.transport != RDS_VIA_RDMA) {
		finding_blame(&finding, LEVEL_WARNING, "cure the warnings above, and run it again");
	} else {
		finding.value = "passed";
	}
	finding_print(&finding);
	findings_end();
	archive_close();
	return finding.level == LEVEL_OK;
}

static void conclude_early(const char *reason)
{
	suite_end_early(&tally);
	if (!has_judged_kernel)
		judge_kernel(&plan.here, count_new_faults());
	record_end();
	conclude(reason);
}

int qualify_command(bool json)
{
	take_words();
	plan_describe_host();
	if (!archive)
		archive = name_archive();
	archive_open(archive);
	findings_begin(json);
	findings_copy_to(archive_stream(ARCHIVE_REPORT));
	interrupts_catch();
	faults_before = inventory_count_kernel_faults();
	on_death(conclude_early);

	inventory_write_settings(archive_stream(ARCHIVE_SETTINGS));
	control_open();
	plan_agree();
	inventory_write_counters(archive_stream(ARCHIVE_BEFORE));
	suite_run(&tally);
	judge_both_kernels();
	record_end();
	archive_swap();

	on_death(NULL);
	return conclude(NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
