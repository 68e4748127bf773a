package export

import "fmt"

const (
	stockClassifier = "from transformers import AutoModelForSequenceClassification as RewardModel\n"
	// genericClassifier takes the class that a family's models derive from.
	genericClassifier = `from transformers import %s
from transformers.modeling_layers import GenericForSequenceClassification
class RewardModel(GenericForSequenceClassification, %[1]s): ...
`
	headOnBase = `from peft import PeftModel
model = PeftModel.from_pretrained(RewardModel.from_pretrained(%q, num_labels=1), ".")
`
	rating = `from transformers import AutoTokenizer
messages = [{"role": "user", "content": "Why is the sea salty?"}, {"role": "assistant", "content": "Rivers."}]
inputs = AutoTokenizer.from_pretrained(".").apply_chat_template(messages, return_tensors="pt")
rating = model(**inputs).logits.item()`
)

// rewardModelUsage shows how to load an exported reward model, and rate a reply with it.
func (r Result) rewardModelUsage() string {
	class := stockClassifier
	if r.genericOn != "" {
		class = fmt.Sprintf(genericClassifier, r.genericOn)
	}
	load := fmt.Sprintf(headOnBase, r.base)
	if r.Format == "merged" {
		load = "model = RewardModel.from_pretrained(\".\")\n"
	} else if r.localBase != "" {
		load = fmt.Sprintf(fillInPath, "./"+r.localBase) + fmt.Sprintf(headOnBase, "/path/to/"+r.localBase)
	}
	return class + load + rating
}
