#include "sampler/hang_detector.h"

#include "base/macros.h"
#include "sampler/ticker.h"

static void end(struct rp_watched_work *watched, const struct rp_hang_step *step)
{
    watched->hang.has_ended = true;
    if (watched->hang.id[0])
        step->report(step->context, &watched->hang);
    watched->start_ns = 0;
    watched->hang.id[0] = '\0';
}

static void begin(struct rp_watched_work *watched, struct rp_work work, int64_t from_ns)
{
    *watched = (struct rp_watched_work){
        work.start_ns, .hang = {.thread = work.thread, .start_ns = RP_MAX(work.start_ns, from_ns)}};
}

/* Returns whether it has just become a hang. */
static bool extend(struct rp_watched_work *watched, struct rp_work work, int64_t until_ns)
{
    struct rp_hang *hang = &watched->hang;
    hang->end_ns = until_ns;
    if (hang->id[0] || until_ns - hang->start_ns - watched->excused_ns < work.threshold_ns)
        return false;
    rp_uuid_generate(hang->id);
    return true;
}

static void follow(const struct rp_hang_detector *detector, struct rp_watched_work *watched,
                   struct rp_work work, const struct rp_hang_step *step)
{
    if (work.start_ns != watched->start_ns) {
        end(watched, step);
        begin(watched, work, detector->since_ns);
    }
    int64_t until_ns = work.end_ns ? work.end_ns : step->now_ns;
    int64_t frozen_from_ns = RP_MAX(step->now_ns - step->frozen_ns, watched->hang.start_ns);
    /* A short stop only does not count. After a long one, the work starts afresh. */
    if (step->frozen_ns > RP_OVERSLEPT_NS && frozen_from_ns < until_ns) {
        extend(watched, work, frozen_from_ns);
        end(watched, step);
        begin(watched, work, step->now_ns);
    } else {
        watched->excused_ns += RP_MAX(0, until_ns - frozen_from_ns);
    }
    bool is_new = extend(watched, work, until_ns);
    if (work.end_ns != 0 || step->is_last)
        end(watched, step);
    else if (is_new)
        step->report(step->context, &watched->hang);
}

uint64_t rp_hang_detector_step(struct rp_hang_detector *detector, const struct rp_hang_step *step)
{
    uint64_t dropped = 0;
    for (size_t slot = 0; slot < rp_watchdog_slot_count(); slot++) {
        struct rp_watched_work *watched = &detector->works[slot];
        /* In this order, work that ends between the two readings is found in both. */
        struct rp_work current = rp_watchdog_current(slot), finished = {0};
        while (rp_watchdog_take_finished(slot, step->now_ns, &finished)) {
            follow(detector, watched, finished, step);
            detector->finished_ns[slot] = finished.start_ns;
        }
        if (current.start_ns == detector->finished_ns[slot])
            current.start_ns = 0;
        /* What ended after this step's instant stays for the next, which knows of any stop. */
        if (finished.end_ns > step->now_ns)
            current =
                (struct rp_work){finished.thread, finished.threshold_ns, finished.start_ns, 0};
        if (current.start_ns != 0)
            follow(detector, watched, current, step);
        else
            end(watched, step);
        dropped += rp_watchdog_take_dropped(slot);
    }
    if (step->is_last)
        detector->since_ns = step->now_ns;
    return dropped;
}

void rp_hang_detector_restart(struct rp_hang_detector *detector, int64_t now_ns)
{
    detector->since_ns = RP_MAX(detector->since_ns, now_ns);
    for (size_t slot = 0; slot < rp_watchdog_slot_count(); slot++) {
        while (rp_watchdog_take_finished(slot, now_ns, &(struct rp_work){0})) {
        }
        rp_watchdog_take_dropped(slot);
    }
}
