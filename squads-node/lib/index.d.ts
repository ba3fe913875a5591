import type {
  CompileOptions,
  Context,
  ErrorCode,
  ErrorKind,
  Event,
  Initialised,
  InitOptions,
  Layer,
  Reply,
  Request,
  RunResult,
  WorkspaceOptions,
} from "./generated";
import { Methods } from "./generated";

export type * from "./generated";

/** A folder of squads. It sees edits to their files as they happen. */
export declare class Workspace extends Methods {
  /** The same as {@link Workspace.open}. */
  constructor(folder?: string | URL, options?: WorkspaceOptions);
  /** Opens the workspace that holds `folder`. */
  static open(folder?: string | URL, options?: WorkspaceOptions): Workspace;
  /** Writes the rules, a brief to fill in and four starter squads into `folder`. No file is replaced. */
  static init(folder?: string | URL, options?: InitOptions): Initialised;
  /** The folder that holds `.agents`. */
  readonly root: string;
  /** The prompt that `agent`, given as `squad/agent`, would get if it ran now. */
  compile(agent: string, options?: CompileOptions): Context;
}

/** A run that is under way. `for await` gives its events; leaving the loop does not cancel it. */
export interface Run<Details = unknown> extends AsyncIterable<Event> {
  /** Rejects if the run could not start, its provider threw or its signal was aborted. Otherwise see `status`. */
  readonly result: Promise<RunResult<Details>>;
  /** Answers the `question` event with this key. With `null`, the run stops and waits to be resumed. */
  reply(key: string, answer: string | null): void;
  /** Ends the run and its child processes. It can be resumed. */
  cancel(): void;
}

/** A function that answers prompts. `signal` is aborted when the call is timed out or cancelled. */
export interface Provider {
  (request: Request, call: { signal: AbortSignal }): string | Reply | Promise<string | Reply>;
  /** Whether its calls cost nothing. If not, they are priced by the model's name. */
  free?: boolean;
}

/** The options of a run that only JavaScript has. */
export interface HostRunOptions {
  /** The name of a provider, or a function. */
  provider?: string | Provider | null;
  /** Cancels the run, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** What went wrong, where, and what to try. */
export declare class SquadsError extends Error {
  private constructor();
  /** What a caller can do about it. */
  readonly kind: ErrorKind;
  /** The file at fault. */
  readonly path: string | null;
  /** The line at fault, counted from 1. */
  readonly line: number | null;
  /** What to try. */
  readonly hint: string | null;
  /** Which error of its kind it is, where that is known. */
  readonly code: ErrorCode | null;
  /** The HTTP status, if a server refused a call. */
  readonly status: number | null;
}

/**
 * Fits layers into `maxTokens` of `model`. They keep their order, and later ones are given up first.
 * A layer with `keep: "relevant"` keeps the blocks that best match `query`.
 */
export declare function fit(layers: Layer[], options: { maxTokens: number; model: string; query?: string }): Context;

/** The tokens that `text` takes on `model`: exact if its tokenizer is public, else a high estimate. */
export declare function countTokens(text: string, model: string): number;

/**
 * A provider for tests. It costs nothing, and keeps the `requests` that it gets.
 * @param replies The replies of each `squad/agent`, in order.
 * @param options `otherwise` is the reply when an agent has none left. Without it, such a call throws.
 */
export declare function scripted(
  replies?: { [agent: string]: (string | Reply)[] },
  options?: { otherwise?: string | Reply },
): Provider & { readonly requests: Request[] };
