// The colours of the graphs. Blue is wall time or waiting, and orange CPU time, as in the CSS.

import {hcl} from 'd3-color';
import {interpolateLab, piecewise, quantize} from 'd3-interpolate';
import * as state from '../state.js';

const STEPS = 41,
    SHADES = 12;

export const systemIsDark = window.matchMedia('(prefers-color-scheme: dark)');

export function isDark() {
    return state.get('theme') ? state.get('theme') === 'dark' : systemIsDark.matches;
}

/** @param {string[]} stops */
const ramp = (...stops) => quantize(piecewise(interpolateLab, stops), STEPS);

/** @param {number} hue @param {number} chroma @param {number} lightness */
function shades(hue, chroma, lightness) {
    return Array.from({length: SHADES}, (_, i) =>
        String(hcl(hue + 5 * (i % 4), chroma, lightness + 3 * (i % 3))),
    );
}

const LIGHT = {
    text: '#17202b',
    faintText: '#68727f',
    neutral: '#e6e9ee',
    match: '#d9b3ff',
    unknown: '#c9cfd8',
    wall: {own: shades(250, 29, 76), system: shades(250, 12, 85)},
    cpu: {own: shades(55, 48, 76), system: shades(60, 17, 86)},
    share: ramp('#8fbcec', '#e9e2d6', '#f8963f'),
    change: ramp('#62c4a5', '#e9ebee', '#f4848b'),
};
const DARK = {
    text: '#f3f5f8',
    faintText: '#98a2b0',
    neutral: '#2a313c',
    match: '#8247c5',
    unknown: '#485261',
    wall: {own: shades(258, 34, 37), system: shades(258, 14, 26)},
    cpu: {own: shades(48, 50, 40), system: shades(52, 18, 27)},
    share: ramp('#285c99', '#55524f', '#b8570f'),
    change: ramp('#16775c', '#3a414c', '#b53a45'),
};

export const palette = () => (isDark() ? DARK : LIGHT);

/** @param {string[]} colours a ramp @param {number} share from 0 to 1 */
export function along(colours, share) {
    return colours[Math.round(Math.min(Math.max(share, 0), 1) * (STEPS - 1))];
}

/**
 * A function keeps its shade in every profile.
 * @param {{own: string[], system: string[]}} family
 * @param {Fn} fn
 */
export function shadeOf(family, {name, isOwn}) {
    let hash = name.length;
    for (let i = 0; i < Math.min(name.length, 24); i++)
        hash = (hash * 31 + name.charCodeAt(i)) % 997;
    return (isOwn ? family.own : family.system)[hash % SHADES];
}
