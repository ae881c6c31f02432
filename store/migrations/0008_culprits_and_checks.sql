-- What each bisection below a release found. It outlives the finding, since it may have taken hours.
CREATE TABLE culprits (
    id VARCHAR NOT NULL,  -- of the script, its symptom and the two releases
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    record JSON NOT NULL
);

-- The latest comparison of each pair of builds.
CREATE TABLE checks (
    base VARCHAR NOT NULL,  -- empty for each issue's own current release
    build VARCHAR NOT NULL,
    checked_at TIMESTAMP NOT NULL,
    record JSON NOT NULL
);
