"""The messages that Go and the worker exchange. An unknown or missing key is refused."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Refusal(Exception):
    """A fault that the user can mend, shown without a traceback."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Engine(Strict):
    """What an engine that is to sample on the learner's card would like to hold."""

    kv_tokens: int
    # Of its adapters.
    rank: int
    versions: int
    sleeps: bool  # it can give its memory up for a while


class Settings(Strict):
    """The first line of standard input, so the token is in no process list."""

    token: str
    model: str
    revision: str  # empty for the latest
    device: Literal["auto", "cpu", "cuda", "mps"]
    precision: Literal["auto", "bf16", "fp16", "fp32"]
    quant: Literal["none", "4bit", "8bit"]
    memory_gb: float
    trust_remote_code: bool
    samples: bool  # false where another server does
    engine: Engine | None  # if it fits, it samples in any case
    fsdp: bool


class LossSettings(Strict):
    """Under TRL's names. "sft", "dpo" and "reward" pick those trainers, and the other losses are GRPOTrainer's."""

    loss_type: Literal["dapo", "grpo", "dr_grpo", "cispo", "luspo", "sft", "dpo", "reward"]
    beta: float
    epsilon: float
    epsilon_high: float
    importance_sampling_level: Literal["token", "sequence"]
    max_completion_length: int


class Distribution(Strict):
    """What tokens are drawn from: the model's logits over the temperature, and of those the nucleus."""

    temperature: float = Field(gt=0)
    top_p: float = Field(gt=0, le=1)


UNCHANGED = Distribution(temperature=1, top_p=1)


class LearnerSettings(Strict):
    loss: LossSettings
    distribution: Distribution  # the sampler's
    init: str  # a PEFT folder, or empty for a new adapter
    lora_rank: int
    lora_alpha: float
    lora_target_modules: str  # with commas between them; empty for those of init, or else all
    lora_dropout: float
    weight_decay: float
    max_grad_norm: float  # 0 clips nothing
    seed: int


class Row(Strict):
    """One path through an episode. The lists have an entry for each token."""

    tokens: list[int]
    trained: list[bool]  # the loss mask
    advantages: list[float]
    logprobs: list[float | None]  # the sampler's
    # The learner's before the step's first update, for each trained token. None means that it has not moved since.
    old_logprobs: list[float] | None = None
    # The loss needs this row together with the one before: they are a preference pair, or parts of one episode.
    joined: bool = False

    @model_validator(mode="after")
    def aligned(self) -> Self:
        if not len(self.tokens) == len(self.trained) == len(self.advantages) == len(self.logprobs):
            raise ValueError("tokens, trained, advantages and logprobs differ in length")
        if not any(self.trained) or self.trained[0]:
            raise ValueError("a row needs a prompt token first, and a trained token")
        if self.old_logprobs is not None and len(self.old_logprobs) != sum(self.trained):
            raise ValueError("old_logprobs needs an entry for each trained token")
        return self


class Rows(Strict):
    rows: list[Row] = Field(min_length=1)


class Scoring(Rows):
    # A folder that the learner saved or started from. Empty means the base model, and None the current weights.
    adapter: str | None
    distribution: Distribution


class Trial(Rows):
    path: str


class Batch(Rows):
    # Both also count the episodes whose rows were left out.
    sampled_tokens: int = Field(gt=0)
    episodes: int = Field(gt=0)
    learning_rate: float = Field(ge=0)


class UpdateStats(Strict):
    loss: float
    grad_norm: float
    activation_checkpointing: bool
    memory_gb: float
    skipped: bool = False  # the gradient was not finite, so nothing moved
    # Means over the trained tokens, where they apply.
    entropy: float | None = None
    logprob_gap: float | None = None
    kl: float | None = None
    clipped: float | None = None
    # Means over the pairs: the chosen row's lead in logprob gained or in rating, and whether it is rated higher.
    margin: float | None = None
    pair_accuracy: float | None = None


class Folder(Strict):
    path: str


class Conversion(Folder):
    adapter: str  # a PEFT folder, or empty for the base model


class Adapter(Strict):
    lora_name: str
    lora_path: str = ""


class Conversation(Strict):
    model: str = ""
    messages: list[dict[str, Any]] = Field(min_length=1)
    tools: list[dict[str, Any]] = []
    chat_template_kwargs: dict[str, Any] = {}
    # How the reply to the user's last message begins. It is part of the prompt.
    prefill: str = ""


class Tokenize(Conversation):
    # The index of a reply whose ids the caller holds: only what follows it is rendered.
    after: int | None = None
    # That reply was cut off, so its end-of-turn token is still to come.
    after_cut_off: bool = False


class Detokenize(Strict):
    model: str = ""
    tokens: list[int]
    reply: bool = False  # then an end-of-turn token is not shown
    prefix: str | None = None  # of the text, whose tokens are to be counted


class Parse(Strict):
    text: str  # a reply, from its first tool call on
    tools: list[dict[str, Any]]


class Sampling(Strict):
    model: str
    max_tokens: int = Field(default=512, gt=0)
    temperature: float = Field(default=1.0, ge=0)
    seed: int | None = None
    top_p: float = Field(default=1, gt=0, le=1)
    follow_updates: bool = False  # the reply goes on under each adapter that is loaded after its own
    # Clients state these so that no server applies defaults of its own. Only neutral values are served.
    top_k: Literal[-1, 0] = -1
    min_p: float = Field(default=0, ge=0, le=0)
    presence_penalty: float = Field(default=0, ge=0, le=0)
    frequency_penalty: float = Field(default=0, ge=0, le=0)
    repetition_penalty: float = Field(default=1, ge=1, le=1)


class Completion(Sampling):
    prompt: list[int] = Field(min_length=1)
    stream: bool = False
    stop: list[str] = []
    stop_token_ids: list[int] = []  # the worker's own, which it gave
    logprobs: Literal[0] = 0
    return_token_ids: Literal[True] = True
    skip_special_tokens: Literal[False] = False


class ChatCompletion(Sampling, Conversation):
    stream: Literal[False] = False


class RewardModel(Strict):
    model: str  # a sequence classifier, or else the base of the adapter
    revision: str
    adapter: str  # empty, or a PEFT folder with a head
    device: Literal["auto", "cpu", "cuda", "mps"]
    precision: Literal["auto", "bf16", "fp16", "fp32"]
    trust_remote_code: bool


class Export(Strict):
    model: str
    revision: str
    trust_remote_code: bool
    adapter: str
    out: str
    format: Literal["adapter", "merged", "gguf"]
    gguf_type: Literal["f16", "q8_0", "q4_k_m"]
    quantizer: str  # the path of llama-quantize
    probes: list[Conversation]
    render: list[Conversation]  # to be returned as text
