PRAGMA application_id = 1297040213;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,
                     experiment TEXT NOT NULL, outcome TEXT, id TEXT, refers_to INTEGER);
INSERT INTO "events" VALUES(1,'2027-01-04T16:22:16+00:00','result','seismic','open','first',NULL);
INSERT INTO "events" VALUES(2,'2027-01-04T16:22:16+00:00','result','seismic','closed',NULL,NULL);
INSERT INTO "events" VALUES(3,'2027-01-04T16:22:17+00:00','undo','seismic',NULL,NULL,2);
INSERT INTO "events" VALUES(4,'2027-01-04T16:22:17+00:00','result','seismic','open',NULL,4);
INSERT INTO "events" VALUES(5,'2027-01-04T16:22:17+00:00','result','seismic','open',NULL,4);
INSERT INTO "events" VALUES(6,'2027-01-04T16:22:18+00:00','rule-out','core',NULL,NULL,NULL);
CREATE TABLE files (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL,
                    PRIMARY KEY (name, part));
INSERT INTO "files" VALUES('files/wells.csv',0,X'73746174652C7072696F722C6472696C6C2C6C656176652C636C6F7365642C6F70656E2C7765740A6472792C302E352C2D37302C302C302E322C302E382C300A64616D702C302E332C35302C302C302E352C302E352C310A736F616B696E672C302E322C3230302C302C302E382C302E322C310A');
CREATE TABLE study (contents TEXT NOT NULL);
INSERT INTO "study" VALUES('{"model": {"kind": "table", "file": {"$file": "files/wells.csv"}, "utilities": ["drill", "leave"], "weight": "prior", "label": "state", "experiments": [{"name": "seismic", "price": 1.0, "repeatable": true, "outcomes": ["closed", "open"]}, {"name": "core", "price": 5.0, "observes": "wet"}]}, "design": {"policy": "dp", "horizon": 5, "price_weight": 1.0}, "title": "study"}');
COMMIT;
