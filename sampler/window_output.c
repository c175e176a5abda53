#include "sampler/window_output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/sys.h"
#include "cpu.h"

#define RETRY_NS RP_SECOND
#define CLOCK_STEP_NS (10 * RP_MS)

/*
 * A child that was forked after its parent dropped root may never reach the spool. It leaves its
 * count of lost windows here, for the next checkpoint of any process of its family.
 */
static _Atomic uint32_t *unwritten_by_children;
static uint32_t first_process_id;

void rp_window_output_init(struct rp_window_output *output, const struct rp_plan *plan,
                           struct rp_window_history *history)
{
    output->plan = plan;
    output->history = history;
    output->folder = output->file.fd = output->next_file.fd = -1;
    if (!history->runtime_id[0])
        rp_uuid_generate(history->runtime_id);
    if (!unwritten_by_children && !plan->config->target) {
        unwritten_by_children = rp_sys_map_shared(sizeof *unwritten_by_children);
        first_process_id = rp_sys_process_id();
    }
}

static int open_folder(const struct rp_plan *plan)
{
    char path[PATH_MAX] = "";
    rp_format_text(path, sizeof path, plan->config->spool);
    rp_format_text(path, sizeof path, "/");
    rp_format_text(path, sizeof path,
                   rp_plan_is_held(plan) ? RP_PENDING_FOLDER : RP_WINDOWS_FOLDER);
    return rp_sys_open(RP_SYS_CURRENT_FOLDER, path, O_RDONLY | O_DIRECTORY);
}

/* The offset stays put while it can, so that each window starts exactly where the last ended. */
static void follow_wall_clock(struct rp_window_output *output)
{
    int64_t before_ns = rp_monotonic_ns(), epoch_ns = rp_epoch_ns(), after_ns = rp_monotonic_ns();
    int64_t offset_ns = epoch_ns - before_ns;
    if (llabs(offset_ns - output->history->epoch_offset_ns) <= CLOCK_STEP_NS + after_ns - before_ns)
        return;
    if (output->history->sequence > 0 && !output->history->gap_reason)
        output->history->gap_reason = "the wall clock was set, or the machine slept";
    output->history->epoch_offset_ns = offset_ns;
}

static bool create_next(struct rp_window_output *output)
{
    output->is_short_of_space = rp_quota_is_disk_short(output->folder);
    return !output->is_short_of_space &&
           rp_window_file_create(&output->next_file, output->folder, &output->next) == 0;
}

bool rp_window_output_prepare(struct rp_window_output *output, int64_t time_ns)
{
    const struct rp_plan *plan = output->plan;
    follow_wall_clock(output);
    output->next = (struct rp_begin_record){
        .start_epoch_ns = (uint64_t)RP_MAX(0, time_ns + output->history->epoch_offset_ns),
        .period_ns = (uint64_t)plan->period_ns,
        .length_ns = (uint64_t)plan->window_ns,
        .records_states = true,
        .records_cpu_time = plan->records_cpu_time,
        .process_id = plan->config->target ? plan->config->process_id : rp_sys_process_id(),
        .sequence = output->history->sequence,
        .runtime_id = output->history->runtime_id,
        .process_name = plan->config->process_name,
        .run_id = plan->config->run_id,
        .home = plan->config->home,
    };
    /* The folder stays open, and so survives chroot. It is opened anew if it was replaced. */
    if (output->folder >= 0 && create_next(output))
        return true;
    int folder = open_folder(plan);
    if (folder < 0)
        return false;
    rp_sys_close(output->folder);
    output->folder = folder;
    return create_next(output);
}

void rp_window_output_report_losses(struct rp_window_output *output)
{
    for (size_t i = 0; i < RP_LOSS_COUNT; i++) {
        if (output->losses[i] != output->reported_losses[i])
            output->history->total_losses[i] += output->losses[i] - output->reported_losses[i];
        output->reported_losses[i] = output->losses[i];
    }
}

static void count_lost_window(struct rp_window_output *output)
{
    output->losses[RP_LOSS_WINDOW_UNWRITTEN]++;
    rp_window_output_report_losses(output);
    output->history->gap_reason = "the spool could not be written";
    if (unwritten_by_children && output->history->sequence == 0 &&
        first_process_id != rp_sys_process_id()) {
        ++*unwritten_by_children;
        output->reported_losses[RP_LOSS_WINDOW_UNWRITTEN] =
            --output->losses[RP_LOSS_WINDOW_UNWRITTEN];
    }
}

/* A launch, and a window that waits for a session, last until their plan runs out. */
static int64_t due_time(const struct rp_window_output *output)
{
    const struct rp_plan *plan = output->plan;
    return plan->purpose == RP_PURPOSE_LAUNCH || plan->is_provisional
               ? INT64_MAX
               : output->start_ns + plan->window_ns;
}

static void write_flag_tags(struct rp_window_output *output)
{
    const struct rp_plan *plan = output->plan;
    char cohort[64] = "profiling_cohort:", version[64] = "profiling_flags_version:";
    rp_format_text(cohort, sizeof cohort, plan->cohort);
    rp_format_number(version, sizeof version, plan->flags_version, 1);
    rp_window_write(&output->writer, tag, cohort);
    if (plan->flags_version != 0)
        rp_window_write(&output->writer, tag, version);
}

static void write_config_notes(struct rp_window_output *output)
{
    const struct rp_sampler_config *config = output->plan->config;
    for (size_t i = 0; i < config->note_count; i++)
        if (config->notes[i][0])
            rp_window_write(&output->writer, note, config->notes[i]);
}

static void write_settings(struct rp_window_output *output)
{
    const struct rp_sampler_config *config = output->plan->config;
    enum rp_purpose purpose = output->plan->purpose;
    if (purpose != RP_PURPOSE_CONTINUOUS)
        rp_window_write(&output->writer, tag,
                        purpose == RP_PURPOSE_LAUNCH ? "operation:launch" : "operation:custom");
    for (size_t i = 0; i < config->tag_count; i++)
        rp_window_write(&output->writer, tag, config->tags[i]);
    rp_window_write(&output->writer, tag, RP_CPU_TAG);
    write_flag_tags(output);
    write_config_notes(output);
}

static void write_session(struct rp_window_output *output)
{
    const struct rp_plan *plan = output->plan;
    uint32_t rate_bits;
    memcpy(&rate_bits, &plan->session_rate, sizeof rate_bits);
    bool lacks_document = plan->flags_version == 0;
    if (plan->application_id[0] || plan->session_id[0] || lacks_document)
        rp_window_write(&output->writer, session, plan->application_id, plan->session_id,
                        lacks_document, plan->overridden_flags, rate_bits);
}

void rp_window_output_begin(struct rp_window_output *output, struct rp_totals totals)
{
    struct rp_window_writer *writer = &output->writer;
    output->file = output->next_file;
    output->next_file.fd = -1;
    output->has_checkpoint = false;
    output->start_ns = totals.time_ns;
    output->due_ns = due_time(output);
    output->process_base_ns = totals.process_cpu_ns;
    output->own_base_ns = totals.own_cpu_ns;
    output->observer_base_ns = output->history->observer_cpu_ns;
    output->next.gap_reason = output->history->gap_reason;
    output->history->gap_reason = NULL;
    rp_window_writer_start(writer, output->file.fd, &output->next);
    if (output->file.fd < 0) {
        count_lost_window(output);
        output->due_ns = totals.time_ns + RP_MIN(output->plan->window_ns, RETRY_NS);
        return;
    }
    output->history->sequence++;
    write_settings(output);
    for (size_t i = 0; i < output->note_count; i++)
        rp_window_write(writer, note, output->notes[i]);
    write_session(output);
}

void rp_window_output_say_stop(struct rp_window_output *output, const char *reason)
{
    if (output->file.fd >= 0)
        rp_window_write(&output->writer, stop, reason);
}

void rp_window_output_discard(struct rp_window_output *output)
{
    if (output->file.fd < 0)
        return;
    rp_window_file_discard(&output->file, output->folder);
    output->writer.fd = -1;
    output->history->sequence--;
    output->history->gap_reason = "a window was recorded that the session or the user did not want";
}

/* A window that cannot leave the folder that is exported is given up, rather than sent. */
static void move_window(struct rp_window_output *output)
{
    int folder = open_folder(output->plan);
    if (folder < 0 || rp_window_file_move(&output->file, output->folder, folder) != 0) {
        rp_window_output_discard(output);
        count_lost_window(output);
        output->due_ns = 0;
    }
    rp_sys_close(output->folder);
    output->folder = folder;
}

void rp_window_output_amend(struct rp_window_output *output, const struct rp_plan *before)
{
    if (output->file.fd < 0)
        return;
    output->due_ns = due_time(output);
    const struct rp_plan *plan = output->plan;
    if (plan->config != before->config || plan->cohort != before->cohort ||
        plan->flags_version != before->flags_version) {
        rp_window_write(&output->writer, tag, "");
        write_settings(output);
    } else if (plan->notes_number != before->notes_number) {
        write_config_notes(output);
    }
    if (plan->records_cpu_time != before->records_cpu_time)
        rp_window_write(&output->writer, cpu_flag, plan->records_cpu_time);
    write_session(output);
    if (rp_plan_is_held(plan) != rp_plan_is_held(before))
        move_window(output);
}

int rp_window_output_reach_spool(const struct rp_window_output *output)
{
    int spool = rp_sys_reach_folder(RP_SYS_CURRENT_FOLDER, output->plan->config->spool);
    return spool == -ENOENT ? rp_sys_reach_folder(output->folder, "..") /* after chroot */ : spool;
}

int rp_window_output_store_lost_events(struct rp_window_output *output)
{
    rp_window_output_report_losses(output);
    uint64_t *lost = &output->losses[RP_LOSS_RUM_EVENT];
    if (*lost == 0)
        return 0;
    int spool = rp_window_output_reach_spool(output);
    if (spool < 0)
        return spool;
    struct rp_ledger *ledger = &output->quota.ledger;
    int result = rp_ledger_open(ledger, spool);
    if (result == 0) {
        ledger->page.counts.hosts[RP_LOSS_RUM_EVENT] += *lost;
        result = rp_ledger_save(ledger);
        if (result == 0)
            *lost = output->reported_losses[RP_LOSS_RUM_EVENT] = 0;
    }
    rp_ledger_close(ledger);
    rp_sys_close(spool);
    return result;
}

/* There may be no service to do this. The work is in proportion to the window's length. */
static void hold_quota(struct rp_window_output *output, bool may_keep_host_waiting)
{
    int64_t steps = RP_QUOTA_FEW_STEPS + output->plan->window_ns / (16 * RP_MS);
    int spool = rp_window_output_reach_spool(output);
    output->quota.size_limit = output->plan->config->spool_size;
    output->quota.age_limit_ns = output->plan->config->spool_age_ns;
    output->quota.added_bytes += rp_quota_charge(output->writer.written);
    if (spool >= 0)
        rp_quota_enforce(&output->quota, spool,
                         may_keep_host_waiting ? RP_QUOTA_FEW_STEPS
                                               : (int)RP_MIN(steps, RP_QUOTA_MANY_STEPS));
    rp_sys_close(spool);
}

static void give_up_window(struct rp_window_output *output, int64_t time_ns)
{
    count_lost_window(output);
    output->due_ns = RP_MIN(output->due_ns, time_ns + RETRY_NS);
    if (output->has_checkpoint) {
        rp_window_file_seal(&output->file, output->folder);
    } else {
        rp_window_file_discard(&output->file, output->folder);
        output->history->sequence -= output->next_file.fd < 0;
    }
    hold_quota(output, true);
}

void rp_window_output_checkpoint(struct rp_window_output *output, struct rp_totals totals,
                                 enum rp_seal seal)
{
    struct rp_window_writer *writer = &output->writer;
    if (output->file.fd >= 0 && unwritten_by_children && *unwritten_by_children != 0)
        output->losses[RP_LOSS_WINDOW_UNWRITTEN] += atomic_exchange(unwritten_by_children, 0);
    rp_window_output_report_losses(output);
    if (output->file.fd < 0)
        return;
    for (size_t i = 0; i < RP_LOSS_COUNT; i++)
        if (output->losses[i] > 0)
            rp_window_write(writer, loss, i, output->losses[i]);
    rp_window_write(
        writer, checkpoint, (uint64_t)(totals.time_ns - output->start_ns),
        (uint64_t)RP_MAX(0, totals.process_cpu_ns - output->process_base_ns),
        (uint64_t)RP_MAX(0, totals.own_cpu_ns - output->own_base_ns), seal,
        (uint64_t)RP_MAX(0, output->history->observer_cpu_ns - output->observer_base_ns));
    if (rp_window_writer_flush(writer) != 0) {
        give_up_window(output, totals.time_ns);
    } else {
        /* A process that always dies young never seals a window. */
        bool is_first = !output->has_checkpoint && output->history->sequence == 1;
        output->has_checkpoint = true;
        for (size_t i = 0; i < RP_LOSS_COUNT; i++)
            output->losses[i] = output->reported_losses[i] = 0;
        output->history->sealed_count += seal != RP_SEAL_NONE;
        if (seal != RP_SEAL_NONE) {
            output->history->last_sealed = (struct rp_sealed_window){
                output->history->sequence - 1, totals.time_ns + output->history->epoch_offset_ns};
            rp_window_file_seal(&output->file, output->folder);
        }
        if (seal != RP_SEAL_NONE || is_first)
            hold_quota(output, output->next_file.fd < 0);
    }
    writer->fd = output->file.fd;
}

void rp_window_output_note(struct rp_window_output *output, const char *text)
{
    output->history->latest_note = text;
    for (size_t i = 0; i < output->note_count; i++)
        if (output->notes[i] == text)
            return;
    if (output->note_count == RP_MAX_NOTES)
        return;
    output->notes[output->note_count++] = text;
    if (output->file.fd >= 0)
        rp_window_write(&output->writer, note, text);
}

void rp_window_output_close_folder(struct rp_window_output *output)
{
    rp_sys_close(output->folder);
    output->folder = -1;
}
