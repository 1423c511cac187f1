//! The forms of OpenCode 2, as questions whose answers are words.

use serde::Deserialize;
use serde_json::{Map, Number, Value};
use stash_relay::RefusalKind::Invalid;
use stash_relay::{Ask, Choice, Question, Request};

use crate::Answer;

#[derive(Deserialize)]
pub(super) struct Form {
    pub(super) id: String,
    #[serde(rename = "sessionID")]
    session: String,
    fields: Vec<Field>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Field {
    key: String,
    #[serde(rename = "type")]
    kind: String,
    title: Option<String>,
    description: Option<String>,
    options: Vec<Offered>,
    custom: bool,
    hidden: bool,
}

#[derive(Deserialize)]
struct Offered {
    value: String,
    label: String,
    description: Option<String>,
}

impl Form {
    pub(super) fn to_request(&self) -> Request {
        let ask = Ask::Question { questions: self.asked().map(Field::to_question).collect() };
        Request { id: self.id.clone(), session: self.session.clone(), ask }
    }

    /// The reply that these answers make, given one list for each question.
    pub(super) fn fill(&self, answers: Vec<Vec<String>>) -> Answer<Map<String, Value>> {
        let answered = self.asked().zip(answers).filter(|(_, words)| !words.is_empty());
        answered.map(|(field, words)| Ok((field.key.clone(), field.value(words)?))).collect()
    }

    /// An external field is a page to visit, and takes no answer.
    fn asked(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.hidden && field.kind != "external")
    }
}

impl Field {
    fn text(&self) -> &str {
        self.description.as_ref().or(self.title.as_ref()).unwrap_or(&self.key)
    }

    fn to_question(&self) -> Question {
        let choice = |label: &str, description: Option<&str>| Choice {
            label: label.to_owned(),
            description: description.unwrap_or_default().to_owned(),
        };
        let options: Vec<_> = match &*self.kind {
            "boolean" => vec![choice("Yes", None), choice("No", None)],
            _ => {
                self.options.iter().map(|it| choice(&it.label, it.description.as_deref())).collect()
            }
        };
        Question {
            text: self.text().to_owned(),
            multiple: self.kind == "multiselect",
            custom: self.custom || options.is_empty(),
            options,
        }
    }

    fn value(&self, words: Vec<String>) -> Answer<Value> {
        let value = |word: String| match self.options.iter().find(|it| it.label == word) {
            Some(option) => option.value.clone(),
            None => word,
        };
        let values: Vec<_> = words.into_iter().map(value).collect();
        let one = values.join(", ");
        match &*self.kind {
            "multiselect" => Ok(values.into()),
            "boolean" => Ok((one == "Yes").into()),
            "number" | "integer" => (one.trim().parse::<Number>().map(Value::from))
                .map_err(|_| Invalid.because(format!("This takes a number: {}", self.text()))),
            _ => Ok(one.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn words_become_the_values_that_each_field_takes() {
        let fields = json!([
            { "key": "size", "type": "string", "options": [{ "value": "xl", "label": "Huge" }] },
            { "key": "token", "type": "string", "hidden": true },
            { "key": "sure", "type": "boolean" },
            { "key": "count", "type": "integer", "title": "How many?" },
        ]);
        let form = Form::deserialize(json!({ "id": "f", "sessionID": "s", "fields": fields }));
        let form = form.unwrap();
        let fill = |words: [&str; 3]| form.fill(words.map(|word| vec![word.to_owned()]).into());
        let filled = fill(["Huge", "Yes", " 3"]).unwrap();
        assert_eq!(Value::from(filled), json!({ "size": "xl", "sure": true, "count": 3 }));
        let refusal = fill(["Huge", "No", "few"]).unwrap_err();
        assert_eq!(refusal.message, "This takes a number: How many?");
    }
}
