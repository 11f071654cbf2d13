"""Six synthetic items in the shape of each tool's export, with that tool's traps."""

import json

# An id, whether the judge flags it, and whether people found a failure.
ITEMS = [
    ("hit", True, True),
    ("miss", False, True),
    ("false alarm", True, False),
    ("fine", False, False),
    ("judge's error", None, True),
    ("unlabelled", False, None),
]


def _word(is_failure, failure="fail", other="pass"):
    return {True: failure, False: other, None: None}[is_failure]


def labels(id_column, **more):
    return [{id_column: item, **more, "human": _word(label)} for item, _, label in ITEMS]


def verdicts():
    return [{"item_id": item, "verdict": _word(flag)} for item, flag, _ in ITEMS]


def mlflow():
    def assessment(kind, is_failure, valid=True, name="grounded"):
        feedback = {"value": _word(is_failure, "no", "yes")}
        return {
            "assessment_name": name,
            "source": {"source_type": "CODE", "source_id": name}
            if is_failure is None
            else {"source_type": kind, "source_id": kind.lower()},
            "create_time": "2026-03-01T10:00:00Z",
            "valid": valid,
            "feedback": {"error": {"error_code": "429"}} if is_failure is None else feedback,
        }

    for item, flag, label in ITEMS:
        is_overridden = label is not None and flag != label
        found = [
            assessment("LLM_JUDGE", flag, valid=not is_overridden),
            assessment("LLM_JUDGE", True, name="polite"),
            assessment("HUMAN", not label, valid=False),
        ]
        found += [] if label is None else [assessment("HUMAN", label)]
        yield {"trace_id": item, "assessments": found}


def _scores():
    """A failed evaluation leaves no row."""
    for item, flag, label in ITEMS:
        scores = [("hallucination", False, flag), ("hallucination", True, label)]
        for metric, is_human, is_failure in [*scores, ("rude", False, True), ("rude", True, True)]:
            if is_failure is not None:
                yield item, metric, is_human, is_failure


def langfuse(names=("trace_id", "string_value", "data_type")):
    for item, metric, is_human, is_failure in _scores():
        source = "ANNOTATION" if is_human else "EVAL"
        own = dict(zip(names, (item, str(is_failure), "CATEGORICAL"), strict=True))
        yield {"name": metric, "source": source, "value": 0, **own}


def phoenix():
    for item, metric, is_human, is_failure in _scores():
        yield {
            "span_id": item,
            "annotation_name": metric,
            "annotator_kind": "HUMAN" if is_human else "LLM",
            "result.label": _word(is_failure, "hallucinated", "factual"),
            "result.score": None if is_human else float(is_failure),
        }


def label_studio():
    def answer(question, is_failure):
        return {"from_name": question, "value": {"choices": [_word(is_failure, "Fail", "Pass")]}}

    for task, (item, _, label) in enumerate(ITEMS):
        result = [answer("tone", not label), answer("quality", label is not False)]
        annotation = {"was_cancelled": label is None, "result": result}
        annotation |= {"completed_by": 1, "updated_at": "2026-03-02T10:00:00.000000Z"}
        yield {"id": task, "data": {"item_id": item}, "annotations": [annotation]}


def label_studio_csv():
    for task, (item, _, label) in enumerate(ITEMS):
        own = {"id": task, "annotation_id": task, "annotator": 1, "lead_time": 2.5}
        own["updated_at"] = "2026-03-02T10:00:00.000000Z"
        yield {**own, "item_id": item, "quality": _word(label, "Fail", "Pass")}


def argilla():
    for item, flag, label in ITEMS:
        yield {
            "id": item,
            "status": "pending" if label is None else "completed",
            "suggestions": {} if flag is None else {"quality": {"value": _word(flag), "score": 1}},
            "responses": {"quality": [{"value": _word(label is not False), "user_id": "u1"}]},
        }


def argilla_flat():
    for item, flag, label in ITEMS:
        yield {
            "id": item,
            "status": "completed",
            "_server_id": item,
            "quality.suggestion": _word(flag),
            "quality.responses": [_word(not label), _word(bool(label))],
            "quality.responses.users": ["u1", "u2"],
            "quality.responses.status": ["draft", "discarded" if label is None else "submitted"],
        }


def inspect(is_signed=True):
    def sample(item, flag, label):
        score = {"value": _word(flag, "I", "C"), "history": []}
        if label is not None and flag != label:
            edit = {"value": _word(label, "I", "C")}
            edit |= {"provenance": {"author": "ann"}} if is_signed else {}
            # A person's score on a sample that the scorer left out is all of its history.
            own = [] if flag is None else [{"value": score["value"]}]
            score = {"value": edit["value"], "history": [*own, edit]}
        return {"id": item, "epoch": 1, "scores": {"model_graded_qa": score}}

    return {"eval": {"task": "t"}, "plan": {"name": "p"}, "samples": [sample(*i) for i in ITEMS]}


def inspect_samples():
    for item, flag, _ in ITEMS:
        own = {"sample_id": f"s {item}", "eval_id": "e", "id": item, "epoch": 1}
        yield {**own, "score_model_graded_qa": _word(flag, "I", "C")}


def promptfoo(is_rated=False):
    for item, flag, label in ITEMS:
        rubric = {"pass": flag is False, "assertion": {"type": "llm-rubric"}}
        rubric |= {"metadata": {"graderError": True}} if flag is None else {}
        parts = [{"pass": False, "assertion": {"type": "contains"}}, rubric]
        if is_rated and label is not None:
            parts += [{"pass": not label, "assertion": {"type": "human"}}]
        own = {"id": item, "promptIdx": 0, "vars": {"item_id": item}, "success": False}
        yield {**own, "gradingResult": {"pass": False, "componentResults": parts}}


def promptfoo_json(is_rated):
    return {"evalId": "e", "results": {"results": list(promptfoo(is_rated))}}


def openai_batch(is_responses=False):
    for item, flag, _ in ITEMS:
        content = json.dumps({"verdict": _word(flag)})
        content = '{"verdict": "fa' if flag is None else f"```json\n{content}\n```"
        body = {"model": "m", "choices": [{"message": {"content": content}}]}
        if is_responses:
            thought = {"type": "reasoning", "content": [{"text": '{"verdict": "fail"}'}]}
            reply = {"type": "message", "content": [{"type": "output_text", "text": content}]}
            body = {"model": "m", "output": [thought] if flag is None else [thought, reply]}
        yield {"id": f"r {item}", "custom_id": item, "response": {"body": body}, "error": None}
