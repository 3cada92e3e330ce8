// Times in the browser's own zone.

import { h } from "../dom.js";
import { locale } from "../language.js";

const clock = new Intl.DateTimeFormat(locale, { timeStyle: "short" });
const fullDate = new Intl.DateTimeFormat(locale, { dateStyle: "full" });
const shortDate = new Intl.DateTimeFormat(locale, { dateStyle: "medium" });

/** @param {number} at */
export const dayOf = (at) => fullDate.format(at);

/** @param {number} at @param {Intl.DateTimeFormat} format */
const time = (at, format) => h("time", { dateTime: new Date(at).toISOString() }, format.format(at));

/** @param {number} at */
export const timeOfDay = (at) => time(at, clock);

/** The time of something today, and the date of anything else. @param {number} at */
export const shortTime = (at) => time(at, dayOf(at) === dayOf(Date.now()) ? clock : shortDate);
