PRAGMA application_id = 1297040213;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,
                     experiment TEXT NOT NULL, outcome TEXT, id TEXT, refers_to INTEGER);
INSERT INTO "events" VALUES(1,'2027-01-04T16:22:30+00:00','result','treated','1','first',NULL);
INSERT INTO "events" VALUES(2,'2027-01-04T16:22:30+00:00','result','treated','3',NULL,NULL);
INSERT INTO "events" VALUES(3,'2027-01-04T16:22:31+00:00','undo','treated',NULL,NULL,2);
INSERT INTO "events" VALUES(4,'2027-01-04T16:22:31+00:00','result','untreated','2',NULL,4);
INSERT INTO "events" VALUES(5,'2027-01-04T16:22:31+00:00','result','treated','2',NULL,4);
INSERT INTO "events" VALUES(6,'2027-01-04T16:22:31+00:00','rule-out','untreated',NULL,NULL,NULL);
CREATE TABLE files (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL,
                    PRIMARY KEY (name, part));
CREATE TABLE study (contents TEXT NOT NULL);
INSERT INTO "study" VALUES('{"model": {"kind": "knowledge-network", "tables": {"drug": {"chances": [0.5]}}, "statements": [{"cause": ["drug"], "effect": "ill", "relation": "lowers", "source": "one"}, {"cause": ["drug"], "effect": "ill", "relation": "raises", "source": "two"}], "undesirable": "ill", "interventions": [{"do": "drug"}, {"do": "!drug"}], "experiments": [{"name": "treated", "observe": ["ill"], "do": "drug", "cases": 3}, {"name": "untreated", "observe": ["ill"], "do": "!drug", "cases": 3}]}, "title": "study"}');
COMMIT;
