"""Anthropic's Messages API."""

import json
import re

from support.wire.base import event, fresh, halves, require, signature, written

KINDS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


def named(kind, **fields):
    return event({"type": kind, **fields}, kind)


class Anthropic:
    model = "anthropic:claude-sonnet-5-6"
    path = "/v1/messages"
    key_variable, url_variable, url_path = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""
    key_header, key_prefix = "Authorization", "Bearer "
    history = "messages"
    too_long = (400, "prompt is too long: 1000412 tokens > 1000000 maximum", None)
    overloaded = (529, "Overloaded", None)
    no_credit = (400, "Your credit balance is too low to access the Anthropic API.", None)
    bad_key = (401, "invalid x-api-key", None)
    bad_model = (404, "model: x", None)

    def check(self, request):
        messages = request["messages"]
        require(request["stream"] and request["max_tokens"] > 0, "a streamed request with max_tokens is expected")
        require(request.get("thinking", {}).get("budget_tokens", 0) < request["max_tokens"], "the budget is too high")
        require(messages[0]["role"] == messages[-1]["role"] == "user", "the user speaks first and last")
        require(json.dumps(request).count('"cache_control": ') <= 4, "more than four cache marks")
        waiting, seen = [], set()
        for message in messages:
            blocks = message["content"]
            require(blocks, "a message is empty")
            answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            require(sorted(answered) == sorted(waiting), f"{waiting} are not answered in the next message")
            require(all(block["type"] == "tool_result" for block in blocks[: len(answered)]), "results come first")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for block in blocks:
                if block["type"] == "text":
                    require(block["text"].strip(), "a text block is blank")
                elif block["type"] == "thinking":
                    require(block["signature"] == signature(block["thinking"]), "a thinking block was changed")
                elif block["type"] == "tool_use":
                    require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII) and block["id"] not in seen, "bad call id")
                    require(isinstance(block["input"], dict), "input is not an object")
                    seen.add(block["id"])

    def error(self, status, text, code):
        kind = KINDS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": text}}

    def failure(self):
        return event(self.error(500, "Internal server error", None), "error")

    def events(self, request, reply, usage):
        usage = usage or {"input": 0, "output": 0, "cached": 0}
        stored = usage.get("stored", 0)
        counts = {"input_tokens": usage["input"] - usage["cached"] - stored, "output_tokens": min(1, usage["output"])}
        counts |= {"cache_read_input_tokens": usage["cached"], "cache_creation_input_tokens": stored}
        message = {"id": fresh("msg_"), "type": "message", "role": "assistant", "model": request["model"]}
        body = [named("message_start", message=message | {"content": [], "stop_reason": None, "usage": counts})]
        for index, (block, deltas) in enumerate(self._blocks(reply)):
            body += [named("content_block_start", index=index, content_block=block), named("ping")]
            body += [named("content_block_delta", index=index, delta=delta) for delta in deltas]
            body.append(named("content_block_stop", index=index))
        reason = "max_tokens" if reply.get("cut_off") else "tool_use" if reply.get("calls") else "end_turn"
        end = named("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": usage["output"]})
        return body, [end, named("message_stop")]

    def _blocks(self, reply):
        if thought := reply.get("thinking"):
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(thought)]
            deltas.append({"type": "signature_delta", "signature": signature(thought)})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if text := reply.get("text"):
            yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(text)]
        for call in reply.get("calls", ()):
            block = {"type": "tool_use", "id": call.get("id", fresh("toolu_")), "name": call["name"], "input": {}}
            yield block, [{"type": "input_json_delta", "partial_json": piece} for piece in halves(written(call))]
