INSERT INTO requests (key, scope, channel, user, received, outcome, job)
VALUES ('slack 1', 'slack', 'C1', 'U1', 1798921131, 'accepted', 2);
INSERT INTO outbox (scope, key, marker, created, wanted, is_given_up)
VALUES ('slack', 'answer 1', 'firstbad-1', 1798921131, '{}', 1);
INSERT INTO tracked (scope, culprit, regression, report, admitted)
VALUES ('github toy/cc', '3c7a7c9a8245d1c742edd7c4e76ed0e5bd4a8a74', 1, 1, 1798921132);
INSERT INTO memos VALUES ('github toy/cc', 'comments', 1798921132);
