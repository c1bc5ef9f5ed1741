"""Fine-tune a small chat model on its answers alone. Needs torch and accelerate too."""

from functools import partial

from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

from tokenry import get_tokenizer
from tokenry_adapters import as_transformers

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
tok = get_tokenizer(NAME)

rows = []
for question, answer in [("Name a colour.", "Teal."), ("Name a river.", "The Aare, of course.")]:
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    chat = tok.annotate_chat(messages)
    pairs = zip(chat.ids, chat.assistant_mask, strict=True)
    labels = [token_id if is_learnt else -100 for token_id, is_learnt in pairs]
    rows.append({"input_ids": chat.ids, "labels": labels})

trainer = Trainer(
    AutoModelForCausalLM.from_pretrained(NAME, dtype="float32"),
    TrainingArguments("tuned", max_steps=3, logging_steps=1, save_strategy="no"),
    data_collator=partial(tok.pad, return_tensors="pt"),
    train_dataset=rows,
    processing_class=as_transformers(tok),
)
trainer.train()
trainer.save_model()  # with the tokenizer, which Tokenry and AutoTokenizer both open
