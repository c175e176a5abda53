// What a thread was doing, by its samples' labels.

export const STATE = 'thread state',
    WAIT = 'kind of wait';

/**
 * In the order in which a lane stacks them, from the bottom. Each has a colour in style/theme.css.
 * @type {{key: string, title: string, label?: string}[]}
 */
export const ACTIVITIES = [
    {key: 'running', title: 'running', label: STATE},
    {key: 'queued', title: 'waiting for a core', label: STATE},
    ...['lock', 'disk', 'network', 'pipe', 'child', 'condition', 'other', 'poll', 'sleep'].map(
        key => ({key, title: key, label: WAIT}),
    ),
    {key: 'blocked', title: 'unknown wait'},
    {key: 'waiting', title: 'waiting'},
    {key: 'unknown', title: 'not recorded'},
];

/**
 * Empty for samples that have no state, whose CPU time must tell.
 * @param {Map<string, string>} labels
 */
export function activityOf(labels) {
    const known = ACTIVITIES.find(({key, label}) => label && labels.get(label) === key);
    return known ? known.key : labels.get(STATE) === 'blocked' ? 'blocked' : '';
}
