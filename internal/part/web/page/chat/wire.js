// What Chela sends to the chat. The Go types have the same names. Times are Unix milliseconds.

/** @typedef {{text?: string, tag?: keyof HTMLElementTagNameMap, href?: string, label?: string, children?: Node[]}} Node */
/** @typedef {{name: string, url?: string}} SentFile */
/** @typedef {"running" | "done" | "failed"} CallState */
/** @typedef {{id: string, tool: string, about: string, state?: CallState}} Call */
/** @typedef {{state: CallState, output: string}} LiveCall */
/** @typedef {{about: string, arguments?: string, diff?: {Mark: string, Text: string}[], result: string}} WholeCall */

/**
 * @typedef {object} Entry
 * @property {string} key
 * @property {number} at
 * @property {string} sender
 * @property {boolean} [person]
 * @property {boolean} [mine]
 * @property {string} [text]
 * @property {Node[]} [body]
 * @property {SentFile[]} [files]
 * @property {Call[]} [calls]
 * @property {number} [part]
 * @property {boolean} [request]
 * @property {{label: string, data: string}[]} [choices]
 * @property {string} [fate]
 */

/** @typedef {{from: number, to: number, entries: Entry[]}} Excerpt */
/** @typedef {{channel: string, chat: string, thread: boolean}} Place */
/** @typedef {{conversation: number, place: Place, writable: boolean, excerpt: Excerpt}} Update */
/** @typedef {{busy: boolean, kept: number, draft: Node[] | null, calls: Record<string, LiveCall> | null}} Activity */
/** @typedef {{conversation: number, place: Place, text: string, at: number}} Row */
/** @typedef {{folder: string, model: string, seen: number, unread: number}} GroupNews */
/** @typedef {{files: number, fileBytes: number, textBytes: number, keptDays: number}} Limits */
/** @typedef {{name: string, groups: GroupNews[], limits: Limits}} Overview */

export {};
