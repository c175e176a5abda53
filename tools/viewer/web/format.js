// Numbers as people read them.

/** @type {Record<string, [number, string][]>} */
const SCALES = {
    nanoseconds: [
        [3600e9, 'h'],
        [1e9, 's'],
        [1e6, 'ms'],
        [1e3, 'µs'],
        [1, 'ns'],
    ],
    bytes: [
        [2 ** 30, 'GiB'],
        [2 ** 20, 'MiB'],
        [2 ** 10, 'KiB'],
        [1, 'B'],
    ],
};

/** @param {number} value */
export const whole = value => Math.round(value).toLocaleString('en-US');

/** @param {number} value @param {string} [unit] */
export function amount(value, unit = 'nanoseconds') {
    const scales = unit === 'nanoseconds' || unit === 'bytes' ? SCALES[unit] : [];
    const scale = scales.find(([size]) => Math.abs(value) >= size * 0.9995);
    if (!scale) return whole(value);
    const scaled = value / scale[0],
        size = Math.abs(scaled);
    const digits = size >= 99.95 || scale[0] === 1 ? 0 : size >= 9.995 ? 1 : 2;
    return `${scaled.toFixed(digits)} ${scale[1]}`;
}

/**
 * A time's margin of error, rounded up to two digits. Empty for none.
 * @param {number} time
 */
export function plusMinus(time) {
    if (time <= 0) return '';
    const step = 10 ** (Math.floor(Math.log10(time)) - 1);
    return '±' + amount(Math.ceil(time / step) * step).replace(/\.0 |(\.\d)0 /, '$1 ');
}

/** @param {number} part @param {number} all */
export const ratio = (part, all) => (all ? part / all : 0);

/** @param {number} share */
export const percent = share => `${(100 * share).toFixed(1)}%`;

/**
 * A difference of two shares, in percentage points.
 * @param {number} difference
 */
export function points(difference) {
    const size = Math.abs(100 * difference).toFixed(1);
    return size === '0.0' ? size : (difference > 0 ? '+' : '−') + size;
}

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? '' : 's'}`;

/**
 * In the reader's time zone.
 * @param {number} epochNs
 */
export function dateTime(epochNs) {
    return new Date(epochNs / 1e6).toLocaleString('sv-SE');
}
