import type {
  CompileOptions,
  Context,
  ErrorCode,
  ErrorKind,
  Event,
  Initialised,
  InitOptions,
  Layer,
  MessageReceipt,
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

/** What else a request holds, and how its messages are cut. */
export interface MessageOptions<System> {
  maxTokens: number;
  model: string;
  /** Anthropic's `system`, or the `instructions` of OpenAI's Responses. It is never cut. */
  system?: System;
  /** The tools of the request, as its SDK takes them. They are only counted. */
  tools?: readonly unknown[];
  /** Text to add. A layer that keeps what is relevant joins the user's last message, and any other the system text. */
  layers?: Layer[];
  /** What those layers are matched with. The default is the user's last message. */
  query?: string;
  /** Whose form the messages have. The default goes by their shape, and else by the model. */
  format?: "openai" | "anthropic";
  /** A cut frees a multiple of this many tokens, so that the cache hits. The default is a quarter of the limit. */
  cutStep?: number;
  /** What an image or a file counts as, in place of a high estimate. */
  fileTokens?: number;
}

/** Messages that fit their limit, with a receipt for each message and each layer. */
export interface FittedMessages<Message, System = string> extends Omit<Context, "text" | "tokens" | "exact"> {
  /** The messages to send, in the form in which they came. */
  messages: Message[];
  /** The `system` to send, with the layers. It is empty text if there is none. */
  system: System extends string | undefined ? string : System;
  /** The tokens of the whole request, framing and tools included. */
  tokens: number;
  /** The share of `tokens` that the tools take. */
  toolTokens: number;
  /** Whether the vendor has published how all of this request is counted. If not, the counts are high estimates. */
  exact: boolean;
  /** What became of each message that was given. */
  receipt: MessageReceipt[];
}

/** Fits OpenAI's or Anthropic's messages into `maxTokens` of `model`. A call is never parted from its result. */
export declare function fitMessages<Message, System extends string | readonly object[] | undefined = string>(
  messages: readonly Message[],
  options: MessageOptions<System>,
): FittedMessages<Message, System>;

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
