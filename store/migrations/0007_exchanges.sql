-- Every request to a model. The turns of one issue's text with one model are a conversation, which is never had twice.
CREATE TABLE exchanges (
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    issue_digest VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    turn INTEGER NOT NULL,
    instructions VARCHAR NOT NULL,
    prompt VARCHAR NOT NULL,
    ending VARCHAR NOT NULL,
    text VARCHAR NOT NULL,  -- the model's, or else what went wrong
    input_tokens BIGINT NOT NULL,  -- as the server counted them, or estimated where it did not
    output_tokens BIGINT NOT NULL,
    asked_at TIMESTAMP NOT NULL,
    sweep INTEGER
);
