// What to do when the profiles lack CPU time or wall time.

import {h} from '../dom.js';
import {card} from '../parts/controls.js';

/** @param {string} when @param {string} how */
const way = (when, how) => [h('dt', {}, when), h('dd', {}, h('code', {}, how))];

/** @param {Dataset} dataset */
function waysToRecordCpu({facets}) {
    const has = (/** @type {string} */ key, /** @type {string} */ value) =>
        (facets.get(key) || new Set()).has(value);
    if (has('language', 'swift')) return way('In dd-sdk-ios', 'the flag cpuTimeSamples');
    if (has('language', 'javascript')) return way('In dd-trace', 'DD_PROFILING_CPU_ENABLED=true');
    if (has('cohort', 'control')) {
        return way(
            'It is on, but its rollout does not reach this cohort. Raise it',
            'rumprof flags set profiling_cpu_time_rollout 100 --service NAME',
        );
    }
    return [
        way('For one run', 'rumprof run --cpu-time -- COMMAND'),
        way(
            'For a service, even while it runs',
            'rumprof flags set profiling_record_cpu_time true --service NAME',
        ),
        way('In an app that embeds rumprof', 'options.record_cpu_time = RUMPROF_SWITCH_ON;'),
    ];
}

/** @param {Dataset} dataset */
export function missingTime(dataset) {
    const explain = (/** @type {string} */ title, /** @type {Child[]} */ ...content) =>
        card(title, null, h('div', {class: 'prose'}, content));
    if (dataset.measure !== 'time') {
        return explain('Not a measure of time', h('p', {}, 'This graph needs wall and CPU time.'));
    }
    if (dataset.hasCpu) {
        return explain(
            'No wall time',
            h(
                'p',
                {},
                'Only CPU time was recorded, so waits on locks, disks and the network do not show.',
            ),
        );
    }
    return explain(
        'No CPU time',
        h('p', {}, 'This profile has wall time alone. To turn CPU time on:'),
        h('dl', {}, waysToRecordCpu(dataset)),
    );
}
