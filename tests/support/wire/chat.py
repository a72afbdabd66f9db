"""OpenAI's chat completions, and the dialects of OpenRouter and Ollama."""

import re

from support.wire.base import event, fresh, halves, is_object, require, signature, written

_OPENAI_TYPES = {429: "rate_limit_error", 500: "server_error", 503: "service_unavailable_error"}


class Chat:
    model = "openai-chat:gpt-4o"
    path = "/v1/chat/completions"
    key_variable, url_variable, url_path = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    key_header, key_prefix = "Authorization", "Bearer "
    history = "messages"
    too_long = (400, "This model's maximum context length is 128000 tokens.", "context_length_exceeded")
    overloaded = (503, "The model is overloaded.", "server_is_overloaded")
    no_credit = (429, "You have no credits left.", "credit_balance_exhausted")
    bad_key = (401, "Incorrect API key provided", "invalid_api_key")
    bad_model = (404, "The model `x` does not exist or you do not have access to it.", "model_not_found")

    def check(self, request):
        require(request["stream"] and request["messages"], "a streamed request with messages is expected")
        require(request.get("tools") or "tool_choice" not in request, "tool_choice needs tools")
        require(request.get("tools") != [], "tools is empty")
        waiting, seen = set(), set()
        for message in request["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, f"{message['tool_call_id']} answers no call")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, f"{waiting} have no result")
            require(message.get("content") or message.get("tool_calls"), "a message is empty")
            for call in message.get("tool_calls", ()):
                require(0 < len(call["id"]) <= 40 and call["id"] not in seen, f"bad call id {call['id']!r}")
                require(re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII), "bad function name")
                require(is_object(call["function"]["arguments"]), "arguments are not a JSON object")
                waiting.add(call["id"])
                seen.add(call["id"])
        require(not waiting, f"{waiting} have no result")

    def error(self, status, text, code):
        kind = "insufficient_quota" if code == Chat.no_credit[2] else _OPENAI_TYPES.get(status, "invalid_request_error")
        return {"error": {"message": text, "type": kind, "param": None, "code": code}}

    def failure(self):
        return event(self.error(500, "The server had an error.", None))

    def thinking(self, thought):
        return []

    def events(self, request, reply, usage):
        head = {"id": fresh("chatcmpl-"), "object": "chat.completion.chunk", "created": 1, "model": request["model"]}
        head |= self.extra
        finish = "length" if reply.get("cut_off") else "tool_calls" if reply.get("calls") else "stop"
        body = [event(head | {"choices": [self.choice(delta, None)]}) for delta in self.deltas(reply)]
        end = [event(head | {"choices": [self.choice({}, finish)]})]
        if usage and self.reports_usage(request):
            counts = {"prompt_tokens": usage["input"], "completion_tokens": usage["output"]}
            counts["total_tokens"] = usage["input"] + usage["output"]
            end.append(event(head | {"choices": [], "usage": counts | self.details(usage)}))
        return body, [*end, "data: [DONE]\n\n"]

    def deltas(self, reply):
        deltas = [{"role": "assistant", "content": "" if reply.get("text") else None, "refusal": None}]
        deltas += self.thinking(reply["thinking"]) if "thinking" in reply else []
        deltas += [{"content": piece} for piece in halves(reply.get("text", ""))]
        deltas += [{"refusal": piece} for piece in halves(reply.get("refusal", ""))]
        for index, call in enumerate(reply.get("calls", ())):
            opening = {"index": index, "id": call.get("id", fresh("call_")), "type": "function"}
            deltas += self.call(opening, call["name"], written(call))
        return deltas

    def call(self, opening, name, arguments):
        pieces = [opening | {"function": {"name": name, "arguments": ""}}]
        pieces += [{"index": opening["index"], "function": {"arguments": piece}} for piece in halves(arguments)]
        return [{"tool_calls": [piece]} for piece in pieces]

    def choice(self, delta, finish):
        return {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}

    def reports_usage(self, request):
        return request.get("stream_options", {}).get("include_usage")

    def details(self, usage):
        return {
            "prompt_tokens_details": {"cached_tokens": usage["cached"]},
            "completion_tokens_details": {"reasoning_tokens": 0},
        }

    @property
    def extra(self):
        return {"usage": None}


class OpenRouter(Chat):
    model = "openrouter:anthropic/claude-sonnet-5.6"
    key_variable, url_variable = "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL"
    too_long = (400, "Provider returned error", "context_length_exceeded")
    overloaded = (503, "Provider returned error", "provider_overloaded")
    no_credit = (402, "Insufficient credits.", "payment_required")
    bad_key = (401, "User not found.", "authentication")
    bad_model = (400, "x is not a valid model ID", None)

    def __init__(self, mid_stream=(502, "Provider disconnected", "provider_unavailable")):
        self.mid_stream = mid_stream

    def check(self, request):
        super().check(request)
        for message in request["messages"]:
            for detail in message.get("reasoning_details", ()):
                require(detail["signature"] == signature(detail["text"]), "a reasoning block was changed")

    def error(self, status, text, code):
        """`code` is the error's type, or all of its metadata."""
        metadata = {"error_type": code} if isinstance(code, str) else code
        return {"error": {"code": status, "message": text} | ({"metadata": metadata} if metadata else {})}

    def failure(self):
        head = {"id": "gen-1", "object": "chat.completion.chunk", "created": 1, "model": "x", **self.extra}
        return event(head | self.error(*self.mid_stream) | {"choices": [self.choice({"content": ""}, "error")]})

    def events(self, request, reply, usage):
        body, end = super().events(request, reply, usage)
        return [": OPENROUTER PROCESSING\n\n", *body], end

    def choice(self, delta, finish):
        native = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}.get(finish)
        return super().choice({"content": None} | delta, finish) | {"native_finish_reason": native}

    def reports_usage(self, request):
        return True

    def details(self, usage):
        details = super().details(usage)
        details["prompt_tokens_details"]["cache_write_tokens"] = usage.get("stored", 0)
        return details | {"cost": 0.01, "is_byok": False}

    def thinking(self, thought):
        detail = {"type": "reasoning.text", "id": None, "signature": None, "format": "anthropic-claude-v1", "index": 0}
        deltas = [{"reasoning": piece, "reasoning_details": [detail | {"text": piece}]} for piece in halves(thought)]
        return [*deltas, {"reasoning_details": [detail | {"signature": signature(thought)}]}]

    @property
    def extra(self):
        return {"provider": "Anthropic"}


class Ollama(Chat):
    model = "ollama:qwen3:8b"
    key_variable, url_variable = "OLLAMA_API_KEY", "OLLAMA_BASE_URL"
    too_long = (400, "the input length exceeds the context length", None)
    overloaded = (503, "server busy, please try again. maximum pending requests exceeded", None)
    no_credit = (402, "A gateway in front of it wants payment.", None)
    bad_model = (404, "model 'x' not found", None)

    def check(self, request):
        super().check(request)
        require("max_tokens" in request, "Ollama reads no other output limit")

    def error(self, status, text, code):
        kind = {400: "invalid_request_error", 404: "not_found_error"}.get(status, "api_error")
        return {"error": {"message": text, "type": kind, "param": None, "code": None}}

    def failure(self):
        """When its runner dies, Ollama sends one blank chunk and no error."""
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "", **self.extra}
        return event(head | {"choices": [self.choice({}, None)]})

    def thinking(self, thought):
        return [{"reasoning": piece} for piece in halves(thought)]

    def deltas(self, reply):
        return super().deltas(reply)[1:]

    def call(self, opening, name, arguments):
        """Ollama parses a call before it sends it whole. One that does not parse arrives as text."""
        if not is_object(arguments):
            return [{"content": f'{{"name": "{name}", "arguments": {arguments}'}]
        return [{"tool_calls": [opening | {"function": {"name": name, "arguments": arguments}}]}]

    def choice(self, delta, finish):
        return {"index": 0, "delta": {"role": "assistant", "content": ""} | delta, "finish_reason": finish}

    def details(self, usage):
        return {}

    @property
    def extra(self):
        return {"system_fingerprint": "fp_ollama"}
