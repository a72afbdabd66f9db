"""OpenAI's Responses API."""

from support.wire.base import event, fresh, halves, is_object, require, signature, written
from support.wire.chat import Chat


class Responses(Chat):
    model = "openai:gpt-6.2-sol"
    path = "/v1/responses"
    history = "input"
    too_long = (400, "Your input exceeds the context window of this model.", "context_length_exceeded")

    def check(self, request):
        items = request["input"]
        require(request["stream"] and items, "a streamed request with input is expected")
        calls, outputs = [], []
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind = item.get("type", "message")
            if kind == "reasoning":
                thought = "".join(part["text"] for part in item["summary"])
                require(item["encrypted_content"] == signature(thought), "a reasoning item was changed")
                require(following.get("id"), "a reasoning item lacks its following item")
            elif kind == "function_call":
                require(0 < len(item["call_id"]) <= 64 and item["call_id"] not in calls, "bad call id")
                require(item.get("id", "fc").startswith("fc") and is_object(item["arguments"]), "bad call")
                calls.append(item["call_id"])
            elif kind == "function_call_output":
                require(item["call_id"] in calls, f"{item['call_id']} answers no call")
                outputs.append(item["call_id"])
            else:
                require(item["content"], "a message is empty")
        require(sorted(calls) == sorted(outputs), "a call has no output")

    def failure(self):
        fields = {"type": "error", "code": "server_error", "message": "The server had an error.", "param": None}
        return event(fields | {"sequence_number": 99}, "error")

    def events(self, request, reply, usage):
        response = {"id": fresh("resp_"), "object": "response", "created_at": 1, "model": request["model"]}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": []}
        steps, output = [("created", {"response": response | {"status": "in_progress"}})], []
        for index, (item, empty, deltas) in enumerate(self._items(reply)):
            place = {"output_index": index}
            steps.append(("output_item.added", place | {"item": item | empty}))
            steps += [(kind, place | {"item_id": item["id"]} | fields) for kind, fields in deltas]
            steps.append(("output_item.done", place | {"item": item}))
            output.append(item)
        response["output"], response["status"] = output, "incomplete" if reply.get("cut_off") else "completed"
        if reply.get("cut_off"):
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        if usage:
            response["usage"] = {
                "input_tokens": usage["input"],
                "input_tokens_details": {"cached_tokens": usage["cached"]},
                "output_tokens": usage["output"],
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage["input"] + usage["output"],
            }
        steps.append((response["status"], {"response": response}))
        sent = [
            event({"type": f"response.{kind}", "sequence_number": number} | fields, f"response.{kind}")
            for number, (kind, fields) in enumerate(steps)
        ]
        return sent[:-1], sent[-1:]

    def _items(self, reply):
        if thought := reply.get("thinking"):
            part, at = {"type": "summary_text", "text": thought}, {"summary_index": 0}
            item = {"type": "reasoning", "id": fresh("rs_"), "summary": [part], "encrypted_content": signature(thought)}
            deltas = [("reasoning_summary_part.added", at | {"part": part | {"text": ""}})]
            deltas += [("reasoning_summary_text.delta", at | {"delta": piece}) for piece in halves(thought)]
            yield item, {"summary": [], "encrypted_content": None}, deltas
        if text := reply.get("text"):
            part, at = {"type": "output_text", "text": text, "annotations": []}, {"content_index": 0, "logprobs": []}
            item = {"type": "message", "id": fresh("msg_"), "role": "assistant", "status": "completed"}
            deltas = [("output_text.delta", at | {"delta": piece}) for piece in halves(text)]
            deltas.append(("output_text.done", at | {"text": text}))
            yield item | {"content": [part]}, {"content": [], "status": "in_progress"}, deltas
        for call in reply.get("calls", ()):
            item = {"type": "function_call", "id": fresh("fc_"), "call_id": call.get("id", fresh("call_"))}
            item |= {"name": call["name"], "arguments": written(call), "status": "completed"}
            deltas = [("function_call_arguments.delta", {"delta": piece}) for piece in halves(written(call))]
            yield item, {"arguments": "", "status": "in_progress"}, deltas
